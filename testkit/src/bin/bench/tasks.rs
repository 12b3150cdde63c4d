//! git with proofrun's hooks beside git without them, and committing a task.

use testkit::till::{CORRECT, answer, leaving_out, passes, verdict};
use testkit::{Cmd, Repo, World, project_root, tools};

use crate::meter::{Side, measure};
use crate::project;
use crate::release::Release;
use crate::table::{self, Goal, thousands};

/// These run on a person's machine, so they have no action.
const SIDES: &[Side] = &[Side::Baseline, Side::Binary];

pub fn rows(_: &Release) {
    for (files, changed) in [(500, 5), (5000, 50)] {
        hooks(files, changed);
    }
    for (size, files) in [("the example shop", 0), ("the shop and 5,000 files", 5000)] {
        commit(size, files);
    }
}

fn git(repo: &Repo) -> Cmd {
    repo.world().command(tools::path("git")).cwd(repo)
}

/// Switches to a branch that [`project::grow`] has moved, with an index that git can trust.
fn settle(repo: &Repo) {
    repo.sh("git reset --quiet --hard; git ls-files -z | xargs -0 touch -d yesterday; git status")
        .exits(0);
}

fn hooks(files: usize, changed: usize) {
    let world = World::new();
    let till = project::till(&world, &[]);
    project::grow(&till, "change", files);
    settle(&till);
    till.sh("git clone --quiet --bare . ../origin.git; git remote add origin ../origin.git")
        .exits(0);
    till.verdict_gate().args(["hook", "install"]).exits(0);
    let names: Vec<_> = till.git(["ls-files", "src"]).lines().map(str::to_owned).collect();
    let edit = || {
        for name in fastrand::choose_multiple(&names, changed) {
            till.write(name, till.read(name) + &project::text(1000));
        }
        till.git(["add", "--update"]);
    };
    let git = |side, args: &[&str]| {
        git(&till).args(args).args((side == Side::Baseline).then_some("--no-verify"))
    };
    // Both hooks are in force.
    git(Side::Binary, &["push", "origin", "change:main"]).exits(1).says("straight to main");
    till.write("key", format!("ghp_{}", "Z9".repeat(18))).git(["add", "key"]);
    git(Side::Binary, &["commit", "--message", "Leak"]).exits(1).says("secret");
    till.git(["rm", "--quiet", "--force", "key"]);

    // The largest process is git's own, so there is no goal for memory.
    let row = |verb: &str, times: &[_]| {
        let step =
            format!("`git {verb}` with the hooks: {} files, {changed} changed", thousands(files));
        table::timed_within(&step, Goal::Extra(20.0), None, times);
    };
    let times = measure(&world, SIDES, |side, meter| {
        edit();
        meter.run(git(side, &["commit", "--quiet", "--message", "Edit"])).exits(0);
    });
    row("commit", &times);

    till.git(["push", "--quiet", "origin", "change"]);
    let times = measure(&world, SIDES, |side, meter| {
        edit();
        till.git(["commit", "--quiet", "--no-verify", "--message", "Edit"]);
        meter.run(git(side, &["push", "origin", "change"])).exits(0).says("change -> change");
    });
    row("push", &times);
}

fn commit(size: &str, files: usize) {
    let world = World::new();
    let shop = world.shop();
    project::grow(&shop, "main", files);
    settle(&shop);
    let patch =
        std::fs::read_to_string(project_root().join("examples/changes/shop-discount.patch"));
    let writer = format!("git apply <<'PATCH'\n{}PATCH", patch.unwrap());
    let check = passes("curl -s \"localhost:$PORT/api/price?item=latte&n=10\"", "4050");
    let task = shop.spawn().args(["--slug", "discount", "--prompt", "Give a discount."]);
    let task = task.args(["--owned", "docs", "shop", "tests", "--agent", "command"]);
    let task = task.flag("agent-command", writer).flag("reviewer", "command");
    task.flag("reviewer-command", answer(&leaving_out(&verdict(CORRECT, [check]), &["tests/**"])))
        .exits(0);
    world.assert_no_processes();

    let (worktree, base) = (Repo::open(&world, "shop-discount"), shop.head());
    let times = measure(&world, SIDES, |side, meter| {
        let commit = match side {
            // Bare git, without the worktree's own hooks.
            Side::Baseline => {
                git(&worktree).args(["-c", "core.hooksPath=/dev/null", "commit", "--all"])
            }
            _ => shop.verdict_gate().args(["commit", "--slug", "discount"]),
        };
        meter.run(commit.flag("message", "Give a discount")).exits(0);
        assert_eq!(worktree.git(["diff", "--name-only", &base, "HEAD"]).lines().count(), 3);
        worktree.git(["reset", "--quiet", &base]);
    });
    let goal = if files == 0 { Goal::Within(100.0) } else { Goal::None };
    table::timed(&format!("A task's `commit`: {size}"), goal, &times);
}
