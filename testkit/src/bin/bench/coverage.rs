//! Finding out which of the changed lines the evidence runs.

use testkit::till::{CORRECT, Till, answer, passes, verdict};

use crate::meter::{Measure, Side};
use crate::release::{Release, step, wait_for_cleanup};
use crate::table::{self, Goal};
use crate::timeline::{Timeline, stamped};

/// How often the check calls the changed functions, however many there are.
const CALLS: usize = 9_000_000;

pub fn rows(release: &Release) {
    for files in [3, 30, 300] {
        let app = parts(release, files);
        let check = passes("python3 total.py", &format!("total {}", CALLS * 2));
        let agent = answer(&verdict(CORRECT, [check]));
        let [binary, action] = [Side::Binary, Side::Action].map(|side| {
            let spawn = step(app.world(), side, "spawn --agent command --base main --head change");
            let spawn =
                spawn.input("agent-command", &agent).input("record-file", app.record_file());
            let log = Timeline::of(&stamped(spawn.cwd(&*app)).exits(0));
            wait_for_cleanup(app.world());
            let coverage = &app.record()["coverage"];
            assert_eq!(coverage["statements_run"], files);
            let measure = |side, line| Measure { median: log.took(line), peak_kb: None, side };
            (measure(Side::Baseline, "Replaying "), measure(side, "Running that with probes"))
        });
        table::timed(
            &format!("A hot loop over {files} probed files, beside the plain run"),
            Goal::AtMost(1.2),
            &[binary.0, binary.1, action.1],
        );
    }
}

/// A Python program whose change edits one function in each of its modules.
fn parts(release: &Release, files: usize) -> Till {
    let app = Till::new(&release.world(), "");
    let write_parts = |value: usize| {
        for index in 0..files {
            let function = format!("def price(items):\n    return round(items * {value}.0)\n");
            app.write(&format!("part{index}.py"), function);
        }
    };
    let total = format!(
        "prices = [__import__(f'part{{n}}').price for n in range({files})]\n\
         print('total', sum(price(1) for price in prices for _ in range({})))\n",
        CALLS / files
    );
    app.checkout("main").write("total.py", total);
    write_parts(1);
    app.write(".gitignore", "__pycache__\n").commit("Add the parts");
    app.git(["checkout", "--quiet", "-B", "change"]);
    write_parts(2);
    app.commit("Double each part");
    app
}
