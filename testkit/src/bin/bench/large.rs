//! Repositories of many files, or with a long history.

use testkit::till::{CORRECT, Till, answer, leaving_out, passes, verdict};

use crate::meter::{ALL, Side, measure_long};
use crate::project;
use crate::release::{Release, step, wait_for_cleanup};
use crate::table::{self, Goal, thousands};

/// `$0` is the head. The base does not give the discount.
const BY_HAND: &str = "
git worktree add --quiet --detach ../head $0 && (cd ../head && ./price 20 | grep 1900)
git worktree add --quiet --detach ../base main && (cd ../base && ./price 20 | grep 2000)";
const REMOVE: &str = "rm -rf ../head ../base; git worktree prune";
const CHANGED_FILES: usize = 10;

pub fn rows(release: &Release) {
    for files in [10_000, 100_000] {
        first_verification(&till_among(release, files), &format!("{} files", thousands(files)));
    }
    for commits in [3000, 30_000] {
        let till = till_among(release, 500);
        project::lengthen(&till, "main", commits);
        first_verification(&till, &format!("{} commits", thousands(commits)));
    }
}

fn till_among(release: &Release, files: usize) -> Till {
    let till = Till::new(&release.world(), "build: 'true'");
    till.discount();
    project::grow(&till, "change", CHANGED_FILES - 1);
    project::grow(&till, "main", files - CHANGED_FILES);
    till
}

fn first_verification(till: &Till, size: &str) {
    let (world, head) = (till.world(), project::rebased(till, "change"));
    let draft = verdict(CORRECT, [passes("./price 20", "1900")]);
    let agent = answer(&leaving_out(&draft, &["src/**"]));
    let times = measure_long(world, ALL, |side, meter| {
        if side == Side::Baseline {
            meter.run(till.sh(BY_HAND).arg(&head)).exits(0).says("1900").says("2000");
            till.sh(REMOVE).exits(0);
        } else {
            let spawn = step(world, side, "spawn --agent command --base main").cwd(&**till);
            let spawn = spawn.env("PROOFRUN_STATE_DIR", world.fresh_path("state"));
            meter.run(spawn.flag("head", &head).input("agent-command", &agent)).exits(0);
            wait_for_cleanup(world);
        }
    });
    let step = format!("A first verification with {size}, beside `git worktree add`");
    table::timed(&step, Goal::None, &times);
}
