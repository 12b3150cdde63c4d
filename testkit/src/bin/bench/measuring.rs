//! Measuring which of the changed files the evidence runs.

use std::time::Duration;

use testkit::till::{CORRECT, Till, passes, verdict};
use testkit::{World, till};

use crate::release::Release;
use crate::table;
use crate::timeline::{Timeline, stamped};

/// Measuring may take as long as the replay, or this.
const MIN_ALLOWED: Duration = Duration::from_secs(10);

pub fn rows(_: &Release) {
    for files in [3, 30, 300] {
        let app = Till::new(&World::new(), "");
        let write_parts = |value: usize| {
            for index in 0..files {
                app.write(&format!("part{index}.py"), format!("VALUE = {value}\n"));
            }
        };
        let sum = format!("sum(__import__(f'part{{n}}').VALUE for n in range({files}))");
        app.checkout("main").write("total.py", format!("print('total', {sum})\n"));
        write_parts(1);
        app.write(".gitignore", "__pycache__\n").commit("Add the parts");
        app.git(["checkout", "--quiet", "-B", "change"]);
        write_parts(2);
        app.commit("Double each part");

        let check = passes("python3 total.py", &format!("total {}", files * 2));
        let spawn = app.verify_with(&till::answer(&verdict(CORRECT, [check])));
        let log = Timeline::of(&stamped(spawn).exits(0));
        let (started, took) = log.measuring();
        let replay = started - log.times("Replaying ")[0];
        let reach = &app.record()["reach"];
        assert_eq!(reach["not_run"], 0);
        let levels = format!("{} proved, {} loaded", reach["proved"], reach["loaded"]);
        table::row(
            &format!("Measuring a change of {files} files, beside its replay"),
            [
                table::duration(replay),
                format!("{} ({levels})", table::duration(took)),
                String::new(),
            ],
            "",
            "the replay's time, or 10 s",
            took <= replay.max(MIN_ALLOWED),
        );
    }
}
