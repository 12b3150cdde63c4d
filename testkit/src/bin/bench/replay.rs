//! Verifying with no model, beside the same checks by hand in a fresh clone.

use std::fs;
use std::net::TcpListener;

use testkit::till::{CORRECT, answer, leaving_out, passes, verdict};
use testkit::{Cmd, Repo, Signal, Value, World};

use crate::meter::{ALL, Measure, Meter, Side, measure};
use crate::project::{self, Check};
use crate::release::{Release, step, wait_for_cleanup};
use crate::table::{self, Goal, thousands};

const OWN_TIME: Goal = Goal::Extra(100.0);

pub fn rows(release: &Release) {
    let shop = Scene::shop(&release.world());
    shop.move_base(10);
    table::timed("Rebase: the example shop", OWN_TIME, &shop.again(ALL, false));
    table::timed("Merge queue: the example shop", OWN_TIME, &shop.again(ALL, true));

    for (files, changed, checks) in [(500, 10, 3), (5000, 100, 30)] {
        let size = format!("{} files, {changed} changed, {checks} checks", thousands(files));
        let till = Scene::till(&release.world(), changed, project::price_checks(checks));
        till.move_base(files - changed);
        table::timed(&format!("Rebase: {size}"), OWN_TIME, &till.again(ALL, false));
    }
}

pub fn output_rows(release: &Release) {
    let plain = project::text(80).replace('\n', " ");
    let colour = |word| format!("\\e[1;3{}m{word}\\e[0m ", fastrand::u8(1..7));
    let coloured: String = plain.split(' ').map(colour).collect();
    let bar = |done: usize| format!("\\r\\e[K{}% {:<20}", done * 5, "█".repeat(done));
    let bars = (0..=20).map(bar).collect::<String>() + "\\r";
    for (size, megabytes, line) in [
        ("100 MB of plain text", 100, &plain),
        ("1 GB of plain text", 1000, &plain),
        ("10 MB of coloured text", 10, &coloured),
        ("100 MB of coloured text", 100, &coloured),
        ("10 MB of progress bars", 10, &bars),
        ("100 MB of progress bars", 100, &bars),
    ] {
        let print = format!("yes $'{line}' | head -c {megabytes}MB; echo; ./price 3");
        let till = Scene::till(&release.world(), 1, vec![("300".into(), print)]);
        till.move_base(1);
        let step = format!("Rebase: a check that prints {size}");
        table::timed(&step, Goal::None, &till.again(ALL, false));
    }
}

/// A change that has passed once.
struct Scene {
    repo: Repo,
    head: String,
    policy_checks: Vec<Check>,
    /// The one that the agent gave, which fails on the base.
    agents_check: Check,
}

impl Scene {
    fn shop(world: &World) -> Self {
        let (repo, price) = (world.shop(), "curl -s \"localhost:$PORT/api/price?item=latte&n=");
        let head = repo.change("shop-discount");
        let policy_checks = vec![
            ("OK".into(), "python3 -m unittest -v".into()),
            ("900".into(), format!("{price}2\"")),
        ];
        Self { repo, head, policy_checks, agents_check: ("4050".into(), format!("{price}10\"")) }
            .passed()
    }

    fn till(world: &World, changed: usize, policy_checks: Vec<Check>) -> Self {
        let till = project::till(world, &policy_checks);
        till.discount();
        project::grow(&till, "change", changed - 1);
        let agents_check = ("1900".into(), "./price 20".into());
        Self { head: till.head(), repo: (*till).clone(), policy_checks, agents_check }.passed()
    }

    fn passed(self) -> Self {
        self.ask().input("record-file", self.world().path("previous.json")).exits(0);
        self
    }

    fn world(&self) -> &World {
        self.repo.world()
    }

    fn move_base(&self, files: usize) {
        project::grow(&self.repo, "main", files);
    }

    fn verify(&self, side: Side, head: &str, agent: &str) -> Cmd {
        let spawn = step(self.world(), side, "spawn").cwd(&self.repo);
        let spawn = spawn.input("base", self.repo.rev("main")).input("head", head);
        let spawn = spawn.input("record-file", self.world().path("record.json"));
        spawn.input("agent", "command").input("agent-command", agent)
    }

    /// With an agent that answers at once.
    fn ask(&self) -> Cmd {
        let (expect, run) = &self.agents_check;
        let verdict =
            leaving_out(&verdict(CORRECT, [passes(run, expect)]), &["src/**", "tests/**"]);
        self.verify(Side::Binary, &self.head, &answer(&verdict))
    }

    /// The same patch on the base's tip, as a rebase or a merge queue would put it there.
    fn again(&self, sides: &[Side], queued: bool) -> Vec<Measure> {
        let tree = self.repo.git(["merge-tree", "--write-tree", "main", &self.head]);
        let commit = ["commit-tree", &tree, "-m", "Move", "-p", "main", "-p", &self.head];
        let head = self.repo.git(commit[..if queued { 8 } else { 6 }].iter().copied());
        let checks = [&self.policy_checks[..], std::slice::from_ref(&self.agents_check)].concat();
        measure(self.world(), sides, |side, meter| {
            if side == Side::Baseline {
                return self.by_hand(meter, &head, &checks);
            }
            // Asking this agent would be an error.
            let spawn = self.verify(side, &head, "false").input("merge-queue", queued.to_string());
            meter.run(spawn.input("previous", self.world().path("previous.json"))).exits(0);
            self.assert_recorded(&head);
            wait_for_cleanup(self.world());
        })
    }

    fn by_hand(&self, meter: &mut Meter, commit: &str, checks: &[Check]) {
        let world = self.world();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let clone = world.tmp().join("clone");
        let script = world.sh(&project::checks_by_hand(world, checks, &clone, commit));
        let run = meter.run(script.env("PORT", port.to_string()).cwd(&self.repo)).exits(0);
        assert_eq!(run.stdout, "pass\n".repeat(checks.len()));
        world.processes().iter().for_each(|server| server.signal(Signal::KILL));
        fs::remove_dir_all(clone).unwrap();
    }

    fn assert_recorded(&self, head: &str) {
        let record: Value = serde_json::from_str(&self.world().read("record.json")).unwrap();
        assert_eq!([&record["basis"], &record["subject"]["head"]], ["same_patch", head]);
        assert_eq!(record["results"].as_array().unwrap().len(), self.policy_checks.len() + 1);
    }
}
