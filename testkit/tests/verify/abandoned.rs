//! What a killed job leaves is removed by a later one, and what a live job is using is not.

use testkit::till::Till;
use testkit::{Cmd, Signal, World, eventually};

use crate::till;

const POLICY: &str = "build: echo built
checks: [{name: a, run: './price 1; [ ! -e slow ] || sleep 604'}]";

fn verify(till: &Till, mode: &str) -> Cmd {
    till.spawn().args(["--agent", "none", "--base", "main", "--sandbox", mode])
}

/// The folders of proofrun's in the cache and in the temporary folder.
fn folders(world: &World, kind: &str) -> Vec<String> {
    let find = format!("find ~/.cache/proofrun/runs $TMPDIR -maxdepth 1 -name 'proofrun-{kind}.*'");
    world.sh(&find).run().stdout.lines().map(str::to_owned).collect()
}

fn is_checking(world: &World) -> bool {
    world.processes().iter().any(|it| it.command == "sleep 604")
}

#[test]
fn a_later_job_removes_a_killed_jobs_checkouts_at_once_and_its_artifacts_when_they_are_old() {
    for mode in ["true", "files"] {
        let till = till(POLICY);
        let world = till.world();
        till.discount();
        till.write("slow", "");
        let job = verify(&till, mode).start();
        eventually("the check runs", || is_checking(world));
        // Stopped first, so that none of them sees another end and cleans up.
        let processes = world.all_processes();
        for signal in [Signal::STOP, Signal::KILL] {
            processes.iter().for_each(|process| process.signal(signal));
        }
        job.wait();
        world.assert_no_processes();
        let artifacts = folders(world, "tmp");
        assert_eq!((folders(world, "run").len(), artifacts.len()), (1, 1));

        let later_job = || {
            verify(&till, "true").flag("artifacts-dir", world.path("out")).exits(0);
            world.assert_no_processes();
        };
        till.remove("slow");
        later_job();
        assert_eq!((folders(world, "run").len(), folders(world, "tmp")), (0, artifacts));

        let earlier_release = world.mkdir("home/.cache/proofrun/runs/proofrun-a1B2c3");
        world
            .sh("mkdir $TMPDIR/proofrun-backup; touch -d '8 days ago' $TMPDIR/* ~/.cache/*/runs/*")
            .exits(0);
        later_job();
        assert!(!earlier_release.exists());
        assert_eq!(world.sh("ls $TMPDIR").run().stdout, "proofrun-backup\n");
    }
}

#[test]
fn a_live_jobs_folders_stay_however_old_they_look() {
    let till = till(POLICY);
    let world = till.world();
    till.discount();
    till.write("slow", "");
    let job = verify(&till, "true").start();
    eventually("the check runs", || is_checking(world));
    let in_use = || [folders(world, "run"), folders(world, "tmp")].concat();
    let before = in_use();
    assert_eq!(before.len(), 2);
    world.command("touch").args(["-d", "8 days ago"]).args(&before).exits(0);

    till.remove("slow");
    verify(&till, "true").flag("artifacts-dir", world.path("out")).exits(0);
    eventually("only the later job's folder goes", || in_use() == before);
    assert!(is_checking(world));
    job.signal(Signal::TERM);
    job.wait();
}
