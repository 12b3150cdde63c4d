//! What git does not hold of a person's is never shown, stored in git or changed.

use crate::scene::{FIX, PASSWORD, Scene, approves, approves_unless_shown, fails_if_shown};

/// Starts a task that owns every path. Its writer does `harm` when it is followed up.
pub fn start(scene: &Scene, harm: &str) {
    let writer =
        format!("{}\n{FIX}\nif [[ $prompt = *Again.* ]]; then {harm}; fi", fails_if_shown());
    scene.task(&writer, &approves_unless_shown()).flag("owned", ".").exits(0);
}

#[test]
fn no_change_to_the_ignore_rules_uncovers_a_file() {
    let scene = Scene::new("");
    scene.repo.write("src/.gitignore", "*.pem\n").commit("Rules");
    scene.repo.write(".git/info/exclude", "local\n");
    scene.world.write(scene.world.home().join(".config/git/ignore"), "*.global\n");
    start(&scene, "echo x >.gitignore; rm -f src/.gitignore; echo '!*' >other/.gitignore");
    let files = [".env", "src/:odd *.pem", "other/local", "other/a.global", "other/out/key"];
    scene.worktree.write("other/out/.gitignore", "*");
    for file in files {
        scene.worktree.write(file, PASSWORD);
    }
    scene.follow_up("Again.").exits(0).says("left out").says(".env").never_says(PASSWORD);
    // The next turn saves the worktree under the new rules, and this file is newer than they are.
    scene.worktree.write("src/later.pem", PASSWORD);
    scene.follow_up("Again. Once more.").exits(0);
    scene.commit().exits(0);
    assert_eq!(scene.repo.git(["show", "proofrun/fix:.gitignore"]), "x");
    scene.kill();
    assert!(!scene.git_holds(PASSWORD));
    for file in files.into_iter().chain(["src/later.pem"]) {
        assert_eq!(scene.world.read(format!("app-fix.ignored/{file}")), PASSWORD);
    }
}

#[test]
fn an_excludes_file_in_the_worktree_counts_as_a_rule() {
    let scene = Scene::new("");
    scene.repo.write("rules", "*.own\n").commit("Rules");
    scene.repo.git(["config", "core.excludesFile", "rules"]);
    start(&scene, ": >rules");
    scene.worktree.write("a.own", PASSWORD);
    scene.follow_up("Again.").exits(0).says("a.own");
    scene.kill();
    assert!(!scene.git_holds(PASSWORD));
}

#[test]
fn an_uncovered_file_stays_out_when_the_state_is_damaged() {
    for damage in [
        "rm -r \"$PROOFRUN_STATE_DIR\"/agents/*/fix",
        "rm -r .git/worktrees",
        "truncate -s 0 .git/worktrees/app-fix/index",
        "truncate -s 9 .git/proofrun/tasks/app-fix/inventory.json",
        "rm -r .git/proofrun/tasks/app-fix/rules-1 ../app-fix.writer",
    ] {
        let scene = Scene::new("");
        start(&scene, "echo x >.gitignore");
        scene.worktree.write(".env", PASSWORD);
        scene.follow_up("Again.").exits(0);
        scene.world.assert_no_processes();
        scene.repo.sh(damage).exits(0);
        scene.kill().says("is saved as");
        assert!(!scene.git_holds(PASSWORD), "{damage}");
        assert_eq!(scene.world.read("app-fix.ignored/.env"), PASSWORD, "{damage}");
    }
}

#[test]
fn a_person_who_stages_everything_does_not_commit_or_save_an_uncovered_file() {
    let scene = Scene::new("");
    start(&scene, "if [[ $prompt = *Undo.* ]]; then echo .env; else echo x; fi >.gitignore");
    scene.worktree.write(".env", PASSWORD);
    scene.follow_up("Again.").exits(0);
    scene.worktree.sh("git add --all; git commit -m All").exits(1).says("what is staged is not");
    scene.follow_up("Undo.").exits(0);
    scene.commit().exits(0);
    scene.kill();
    scene.repo.git(["prune", "--expire=now"]);
    assert!(!scene.git_holds(PASSWORD));
}

#[test]
fn the_writer_cannot_find_an_ignored_file_even_where_runs_can_read_its_folder() {
    for sandbox in ["true", "files"] {
        let scene = Scene::new("");
        let policy = format!("sandbox: {{read: ['{}']}}", scene.world.root().display());
        scene.repo.write(crate::scene::POLICY, policy).commit("Read more");
        scene.repo.script(".git/hooks/post-checkout", &format!("echo {PASSWORD} >.env"));
        let writer = format!("{}\n{FIX}; cp .env ../app-fix/.env src || true", fails_if_shown());
        scene.task(&writer, &approves_unless_shown()).flag("sandbox", sandbox).exits(0);
        scene.commit().exits(0);
        assert_eq!(scene.worktree.read(".env").trim(), PASSWORD);
        assert!(!scene.git_holds(PASSWORD));
    }
}

#[test]
fn a_link_of_the_writers_is_never_followed() {
    let scene = Scene::new("");
    let writer = format!("{FIX}; rm -r other; ln -s ../private other");
    scene.world.write("private/note", PASSWORD);
    scene.task(&writer, &approves()).flag("owned", ".").exits(1).says("lead out");
    scene.worktree.sh("rm other; git checkout other; echo mine >other/note").exits(0);
    scene.follow_up("Again.").exits(1).says("lead out");
    scene.kill();
    assert_eq!(scene.world.read("private/note"), PASSWORD);
    assert!(!scene.git_holds(PASSWORD));
}

#[test]
fn work_in_submodules_nested_repositories_and_large_ignored_folders_is_left_as_it_is() {
    let scene = Scene::new("");
    scene.add_submodule();
    scene.repo.write(".git/info/exclude", "vendor/\n");
    let files = ["lib/file", "lib/new", "src/nested/file", "vendor/many/5001", ".env"];
    let harm = format!(
        "grep mine lib/file; : >.gitignore; rm -rf lib vendor src/nested
        mkdir -p lib vendor/many src/nested; echo writer | tee {}",
        files.join(" ")
    );
    start(&scene, &harm);
    scene.check_out_submodule();
    let make =
        "git init -q src/nested; mkdir -p vendor/many; cd vendor/many; seq 6000 | xargs touch";
    scene.worktree.sh(make).exits(0);
    for file in files {
        scene.worktree.write(file, "mine\n");
    }
    let run = scene.follow_up("Again.").exits(0);
    run.says("were not applied").says("lib/file").says("app-fix.writer.kept");
    assert_eq!(files.map(|file| scene.worktree.read(file)), ["mine\n"; 5]);
    assert_eq!(scene.worktree.path().join("vendor/many").read_dir().unwrap().count(), 6000);
    assert_eq!(scene.world.read("app-fix.writer.kept/lib/file"), "writer\n");
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_neither_shown_nor_stored_nor_lost() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let scene = Scene::new("");
        start(&scene, "echo writer >README.md");
        scene.worktree.git(["update-index", mark, "README.md", "other/note"]);
        scene.follow_up("Again.").exits(0);
        scene.commit().exits(0);
        assert_eq!(scene.repo.git(["show", "proofrun/fix:README.md"]), "writer");

        scene.worktree.write("other/note", PASSWORD);
        for refused in [scene.commit(), scene.review_again(), scene.follow_up("Once more.")] {
            refused.exits(2).says("overlook your edits to other/note");
        }
        assert_eq!(scene.world.read("app-fix.writer/other/note"), "note\n");
        scene.kill();
        assert!(!scene.git_holds(PASSWORD));
        assert_eq!(scene.world.read("app-fix.ignored/other/note"), PASSWORD);
    }
}

#[test]
fn files_that_are_meant_to_be_committed_are_although_they_were_ignored() {
    let scene = Scene::new("");
    scene.repo.write(".gitignore", "lib/\n*.log\n").commit("Ignore more");
    start(&scene, "echo '!src/lib/' >>.gitignore; mkdir -p src/lib; echo writer >src/lib/new");
    scene.worktree.write("src/sample.log", "mine").git(["add", "--force", "src/sample.log"]);
    scene.follow_up("Again.").exits(0).never_says("left out");
    scene.follow_up("Again. Once more.").exits(0).never_says("left out");
    scene.commit().exits(0);
    let added = scene.repo.git(["diff", "--name-only", "--diff-filter=A", "main", "proofrun/fix"]);
    assert_eq!(added, "src/lib/new\nsrc/sample.log");
}
