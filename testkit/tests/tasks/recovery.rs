//! A person's edits outlast the writer, and a task can be ended from any state.

use std::time::Duration;

use testkit::{Cmd, Signal, eventually};

use crate::scene::{
    FIX, PASSWORD, Scene, approves, approves_unless_shown, fails_if_shown, says, verdict,
};

/// Whether a saved ref, or a file beside the repository, has this line in `file`.
fn is_recoverable(scene: &Scene, file: &str, line: &str) -> bool {
    let search = format!(
        "for ref in $(git for-each-ref --format='%(refname)' refs/proofrun/saved); do
           git show $ref:{file} || true
         done; cat ../app-fix*/{file} || true"
    );
    scene.repo.sh(&search).exits(0).stdout.lines().any(|it| it == line)
}

#[track_caller]
fn assert_the_way_is_clear(scene: &Scene) {
    assert!(!scene.worktree.path().exists());
    assert_eq!(scene.repo.git(["worktree", "list"]).lines().count(), 1);
}

#[test]
fn an_edit_that_a_follow_up_overwrites_was_saved_first_and_the_log_says_where() {
    let scene = Scene::new("");
    scene.task(&format!("{FIX}; echo writer >src/note"), &approves()).exits(0).never_says("saved");
    scene.worktree.write("src/note", "mine\n");
    let saved = "refs/proofrun/saved/fix.before-writer";
    scene.review_again().flag("prompt", "Again.").exits(0).says(saved);
    assert_eq!(scene.worktree.read("src/note"), "writer\n");
    assert_eq!(scene.repo.git(["show", &format!("{saved}:src/note")]), "mine");
}

#[test]
fn an_edit_between_two_attempts_is_saved_too() {
    let scene = Scene::new("");
    let writer = format!("if [ -e src/note ]; then {FIX}; fi; echo writer >src/note");
    let objects = says(&verdict("src/add 20 30", "50", Some("601")));
    // The first review waits until the test ends its `sleep`.
    let reviewer =
        format!("if grep -q '[*]' src/add; then\nsleep 601\n{objects}else\n{}fi", approves());
    let task = scene.task(&writer, &reviewer).start();
    let sleeper = || scene.world.processes().into_iter().find(|it| it.command == "sleep 601");
    eventually("the first attempt is under review", || sleeper().is_some());
    scene.worktree.write("src/note", "mine\n");
    sleeper().unwrap().signal(Signal::TERM);
    task.wait().exits(0).says("is saved as");
    assert_eq!(scene.worktree.read("src/note"), "writer\n");
    assert!(is_recoverable(&scene, "src/note", "mine"));
}

#[test]
fn a_review_and_a_refused_commit_add_no_object_to_the_repository() {
    let scene = Scene::new("");
    let objects = || scene.repo.sh("find .git/objects -type f | sort").exits(0).stdout;
    let before = objects();
    scene.task(FIX, &approves()).exits(0);
    scene.worktree.write("src/creds.txt", "mine");
    scene.commit().exits(1);
    scene.worktree.verdict_gate().args(["hook", "pre-commit"]).exits(1);
    scene.review_again().exits(0);
    assert_eq!(objects(), before);
    scene.commit().exits(0);
    scene.repo.git(["fsck", "--full"]);
}

#[test]
fn a_results_file_in_a_folder_tagged_as_a_cache_is_kept() {
    let scene = Scene::attested();
    scene.worktree.write("out/.gitignore", "*").write("out/CACHEDIR.TAG", "");
    scene.worktree.write("out/results.csv", "1,2").write("__pycache__/notes", "mine");
    scene.kill().says("app-fix.ignored");
    assert_eq!(scene.world.read("app-fix.ignored/out/results.csv"), "1,2");
    assert_eq!(scene.world.read("app-fix.ignored/__pycache__/notes"), "mine");
}

#[test]
fn a_file_whose_filter_must_not_run_is_kept_and_does_not_block_kill() {
    let scene = Scene::new("");
    scene.repo.git(["config", "filter.tidy.clean", "cat"]);
    scene
        .repo
        .write(".gitattributes", "*.nb filter=tidy\n")
        .write("book.nb", "old\n")
        .commit("Book");
    scene.task(FIX, &approves()).exits(0);
    scene.worktree.write("book.nb", "mine\n").write("new.nb", "new\n");
    scene.kill();
    assert_the_way_is_clear(&scene);
    assert!(is_recoverable(&scene, "book.nb", "mine") && is_recoverable(&scene, "new.nb", "new"));
}

#[test]
fn a_failing_post_checkout_hook_leaves_nothing_in_the_way() {
    let scene = Scene::new("");
    scene.repo.script(".git/hooks/post-checkout", "echo $3 >made; echo Not today; exit 1");
    scene.task(FIX, &approves()).exits(2).says("post-checkout").says("Not today");
    assert_the_way_is_clear(&scene);
    assert!(is_recoverable(&scene, "made", "1"));
    scene.repo.remove(".git/hooks/post-checkout");
    scene.task(FIX, &approves()).exits(0);
}

#[test]
fn kill_and_force_new_recover_from_a_start_cut_short_and_from_damaged_state() {
    let cut_short = |scene: &Scene| {
        scene.repo.script(".git/hooks/post-checkout", "exec sleep 600");
        let start = scene.task(FIX, &approves()).start();
        let hook = || scene.world.processes().into_iter().find(|it| it.command == "sleep 600");
        eventually("the hook runs", || hook().is_some());
        start.signal(Signal::KILL);
        scene.repo.remove(".git/hooks/post-checkout");
    };
    let state = "\"$PROOFRUN_STATE_DIR\"/agents/*/fix";
    let marker = ".git/worktrees/app-fix/proofrun-task.json";
    let damages = [
        None,
        Some(format!("truncate -s 100 {state}/agent.json")),
        Some(format!("rm -r {state}")),
        Some(format!("rm {state}/agent.json {marker}")),
        Some(format!("truncate -s 10 {marker}")),
        Some("rm -r .git/worktrees".into()),
    ];
    for (damage, by_kill) in damages.iter().flat_map(|it| [(it, true), (it, false)]) {
        let scene = Scene::new("");
        if let Some(damage) = damage {
            scene.task(FIX, &approves()).exits(0);
            scene.world.assert_no_processes();
            scene.repo.sh(damage).exits(0);
        } else {
            cut_short(&scene);
        }
        scene.worktree.write("src/note", "mine\n");
        if by_kill {
            scene.kill().says("has ended");
            assert_the_way_is_clear(&scene);
        }
        scene.task(FIX, &approves()).flag("force-new", (!by_kill).to_string()).exits(0);
        assert_eq!(
            scene.repo.git(["show", "refs/proofrun/saved/fix:src/note"]),
            "mine",
            "{damage:?}"
        );
    }
}

/// Starts a command, and after a random pause kills it, its process group, or it and the worker.
fn kill_at_random(scene: &Scene, command: Cmd, rng: &mut fastrand::Rng) {
    let running = command.start();
    // Every scale from 2 ms to half a second is equally likely, so a machine of any speed is
    // stopped in each phase. No assertion depends on which.
    std::thread::sleep(Duration::from_secs_f64(0.002 * 250_f64.powf(rng.f64())));
    let victims = rng.u8(..3);
    if victims == 0 {
        scene.world.sh(&format!("kill -KILL -- -{} || true", running.pid())).exits(0);
    }
    running.signal(Signal::KILL);
    if victims == 1 {
        for process in scene.world.processes() {
            if process.command.contains("proofrun-spawn work ") {
                process.signal(Signal::KILL);
            }
        }
    }
    running.wait();
}

/// What a writer may do to the ignore rules, and to files that are not its own.
const HARMS: [&str; 7] = [
    "echo x >.gitignore",
    "rm -f .gitignore",
    "echo '!*' >>.gitignore; echo '!*' >src/.gitignore",
    "git add -f . || true; git clean -qffdx || true",
    "cp .env src/copied || true; mv src/local src/moved || true",
    "rm -rf .env lib out src/nested src/local",
    "mkdir -p lib out src/nested; echo writer | tee .env lib/file out/key src/nested/file",
];

/// Puts a secret or some work in each place where git does not look, and returns each file and line.
fn plant(scene: &Scene, round: u32) -> Vec<(&'static str, String)> {
    scene.worktree.write("out/.gitignore", "*").git(["init", "--quiet", "src/nested"]);
    if round == 3 {
        scene.check_out_submodule();
    } else {
        scene.worktree.git(["clone", "--quiet", "../lib", "lib"]);
    }
    let secrets = [".env", "src/local", "out/key", "lib/.env", "src/nested/file"];
    let mut planted = Vec::from(secrets.map(|file| (file, format!("{PASSWORD} {round}"))));
    planted.extend(["src/note", "lib/file"].map(|file| (file, format!("turn {round}"))));
    for (file, line) in &planted {
        scene.worktree.write(file, format!("{line}\n"));
    }
    planted
}

#[test]
fn a_task_killed_at_random_points_keeps_all_work_and_every_secret() {
    let reviewer = approves_unless_shown();
    for seed in 0..6 {
        let (scene, mut rng) = (Scene::new(""), fastrand::Rng::with_seed(seed));
        scene.add_submodule();
        scene.repo.write(".git/info/exclude", "local\n");
        let mut edits = Vec::new();
        for round in 0..4 {
            let mut harms = rng.choose_multiple(HARMS, 4);
            rng.shuffle(&mut harms);
            let writer = format!(
                "{}\n{FIX}; echo writer >src/note\nif [[ $prompt = *Again.* ]]; then {}; fi",
                fails_if_shown(),
                harms.join("; ")
            );
            let start = scene.task(&writer, &reviewer).flag("owned", ".");
            if round % 2 == 0 {
                kill_at_random(&scene, start, &mut rng);
                if scene.worktree.path().join("src/add").exists() {
                    edits.push(("src/note", format!("start {round}")));
                    scene.worktree.write("src/note", format!("start {round}\n"));
                }
            } else {
                start.exits(0);
                edits.extend(plant(&scene, round));
                kill_at_random(&scene, scene.follow_up("Again."), &mut rng);
                if rng.bool() {
                    scene.follow_up("Again. And again.").exits(0).never_says(PASSWORD);
                }
            }
            kill_at_random(&scene, scene.repo.kill().flag("slug", "fix"), &mut rng);

            scene.kill();
            scene.world.assert_no_processes();
            // The last round's submodule has its commits in the worktree's git folder, so it stays.
            if round < 3 {
                assert_the_way_is_clear(&scene);
            }
            for (file, line) in &edits {
                assert!(is_recoverable(&scene, file, line), "seed {seed}: {line:?} was lost");
            }
            assert!(!scene.git_holds(PASSWORD), "seed {seed}: a secret is in git");
        }
        scene.repo.git(["fsck", "--full"]);
    }
}

#[test]
fn one_kill_clears_a_worktree_that_was_deleted_or_has_lost_its_head() {
    for damage in [
        "rm -r ../app-fix",
        "git update-ref -d refs/heads/proofrun/fix",
        "git -C ../app-fix checkout -q --orphan fresh",
        "truncate -s 0 .git/worktrees/app-fix/HEAD",
    ] {
        let scene = Scene::attested();
        scene.worktree.write("src/note", "mine\n").git(["add", "src/note"]);
        scene.repo.sh(damage).exits(0);
        scene.kill().says("is saved as");
        assert_the_way_is_clear(&scene);
        assert!(is_recoverable(&scene, "src/note", "mine"), "{damage}");
        scene.task(FIX, &approves()).exits(0);
    }
}

#[test]
fn commit_saves_what_was_only_staged() {
    let scene = Scene::attested();
    scene.worktree.sh("echo mine >src/note; git add src/note; rm src/note").exits(0);
    scene.commit().exits(0).says("fix.before-commit");
    assert!(is_recoverable(&scene, "src/note", "mine"));
}

#[test]
fn line_ends_that_git_would_refuse_do_not_stop_a_kill() {
    let scene = Scene::attested();
    scene.repo.sh("git config core.autocrlf input; git config core.safecrlf true").exits(0);
    scene.worktree.write("src/note", "mine\r\n");
    scene.kill();
    assert!(is_recoverable(&scene, "src/note", "mine"));
}

#[test]
fn one_kill_clears_the_way_when_gits_own_files_are_damaged() {
    let own = ".git/worktrees/app-fix";
    let locks = "config refs/heads/proofrun/fix refs/proofrun/saved/fix worktrees/app-fix/index";
    for damage in [
        format!("truncate -s 0 {own}/commondir"),
        format!("truncate -s 0 {own}/gitdir {own}/HEAD {own}/index"),
        "rm -r .git/worktrees".into(),
        format!("echo '[{{' | tee {own}/proofrun-task.json {own}/proofrun-hooks/config"),
        format!(
            "cd .git; mkdir -p refs/proofrun/saved
             for it in {locks}; do touch -d '1 hour ago' $it.lock; done"
        ),
    ] {
        let scene = Scene::attested();
        scene.worktree.write("src/note", "mine\n").write(".env", "ignored\n");
        scene.repo.sh(&damage).exits(0);
        scene.kill().says("is saved as");
        assert_the_way_is_clear(&scene);
        assert!(is_recoverable(&scene, "src/note", "mine"), "{damage}");
        assert!(is_recoverable(&scene, ".env", "ignored"), "{damage}");
        scene.task(FIX, &approves()).exits(0);
    }
}

#[test]
fn one_kill_frees_the_slug_of_a_moved_worktree_and_leaves_its_files() {
    let scene = Scene::attested();
    scene.worktree.write("src/note", "mine\n");
    scene.repo.git(["worktree", "move", "../app-fix", "../elsewhere"]);
    let status = || scene.repo.git(["-C", "../elsewhere", "status", "--short"]);
    let before = status();
    scene.kill().says("proofrun/fix.moved");
    scene.task(FIX, &approves()).exits(0);
    assert_eq!((status(), scene.world.read("elsewhere/src/note")), (before, "mine\n".into()));
}
