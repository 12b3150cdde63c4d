//! Writing the report page.

use testkit::till::Till;
use testkit::{json, picture};

use crate::meter::{Measure, Side};
use crate::project;
use crate::release::{Release, step, wait_for_cleanup};
use crate::table::{self, Goal};
use crate::timeline::{Timeline, stamped};

const SAMPLES: usize = 5;
/// The bytes of a screenshot of a busy page.
const PICTURE: usize = 150_000;

pub fn rows(release: &Release) {
    for (files, pictures) in [(5, 3), (100, 30)] {
        let till = change(release, files, pictures);
        let sample = |_| {
            let spawn = step(till.world(), Side::Binary, "spawn --agent none --base main");
            let log = Timeline::of(&stamped(spawn.cwd(&*till)).exits(0).says("The full report"));
            wait_for_cleanup(till.world());
            log.took("Writing the report page")
        };
        let mut times: Vec<_> = (0..SAMPLES).map(sample).collect();
        times.sort();
        table::timed(
            &format!("The page for {files} files of 60 new lines, and {pictures} pictures"),
            Goal::Within(200.0),
            &[Measure { median: times[SAMPLES / 2], peak_kb: None, side: Side::Binary }],
        );
    }
}

fn change(release: &Release, files: usize, pictures: usize) -> Till {
    let save = format!(
        "for n in $(seq {pictures}); do cp shot.png $PROOFRUN_ARTIFACTS/$n.png; done; ./price 10"
    );
    let policy = json!({"checks": [{"name": "saves", "run": save}]});
    let till = Till::new(&release.world(), &policy.to_string());
    till.write("shot.png", picture::png(1280, 800, [255; 3], &project::text(PICTURE)));
    for index in 0..files {
        let lines: String = (0..60).map(|_| project::text(50) + "\n").collect();
        till.write(&format!("part{index}.c"), lines);
    }
    till.commit("Add the parts");
    till
}
