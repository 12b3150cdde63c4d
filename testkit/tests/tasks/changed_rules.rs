//! What kept a file's content out of git at any point of a task does so until the task ends.

use crate::private_files::start;
use crate::scene::{PASSWORD, Scene, approves_unless_shown};

/// A scene whose `secrets/key` is committed through a filter that stands in for git-crypt.
fn encrypted() -> Scene {
    let scene = Scene::new("");
    for setting in ["filter.git-crypt.clean", "filter.git-crypt.smudge"] {
        scene.repo.git(["config", setting, "tr a-z n-za-m"]);
    }
    scene.repo.git(["config", "diff.git-crypt.textconv", "tr a-z n-za-m <"]);
    scene.repo.write(".gitattributes", "secrets/** filter=git-crypt diff=git-crypt\n");
    scene.repo.write("secrets/key", PASSWORD).commit("Add a key");
    scene
}

/// Commits and kills the task, and checks that no ref leads to the password.
fn finish(scene: &Scene) {
    scene.commit().exits(0);
    scene.kill();
    scene.repo.git(["prune", "--expire=now"]);
    assert!(!scene.git_holds(PASSWORD));
}

#[test]
fn the_writer_cannot_get_a_filtered_file_stored_in_the_clear() {
    for harm in [
        "echo '* text=auto' >.gitattributes",
        "echo '* -filter' >secrets/.gitattributes",
        "mv secrets conf",
        "cp secrets/key src/copied; echo more >>secrets/key",
    ] {
        let scene = encrypted();
        start(&scene, harm);
        scene.worktree.sh("touch secrets/key").exits(0);
        scene.follow_up("Again.").exits(0);
        assert_eq!(scene.worktree.read("secrets/key"), PASSWORD, "{harm}");
        scene.commit().exits(0);
        scene.kill();
        assert!(!scene.git_holds(PASSWORD), "{harm}");
        assert_eq!(scene.repo.git(["diff", "main", "proofrun/fix", "--", "secrets/key"]), "");
    }
}

#[test]
fn a_persons_edit_to_a_filtered_file_is_committed_through_the_filter() {
    let scene = encrypted();
    start(&scene, "true");
    let edited = format!("{PASSWORD} two");
    scene.worktree.write("secrets/key", &edited).write("secrets/new", &edited);
    scene.follow_up("Again.").exits(0).never_says("left out");
    finish(&scene);
    for file in ["proofrun/fix:secrets/key", "proofrun/fix:secrets/new"] {
        assert_eq!(scene.repo.git(["cat-file", "--filters", file]), edited);
    }
}

#[test]
fn a_persons_edit_to_a_file_that_lost_its_filter_is_neither_stored_nor_lost() {
    for staging in ["true", "git add --all"] {
        let scene = encrypted();
        start(&scene, "rm -f .gitattributes; if [[ $prompt = *Delete.* ]]; then rm -r secrets; fi");
        scene.follow_up("Again.").exits(0);
        let edited = format!("{PASSWORD} two");
        scene.worktree.write("secrets/key", &edited).write("secrets/new", &edited);
        scene.worktree.sh(staging).exits(0);
        scene.follow_up("Delete.").exits(0).says("left out").says("secrets/key, secrets/new");
        finish(&scene);
        for file in ["key", "new"] {
            assert_eq!(scene.world.read(format!("app-fix.ignored/secrets/{file}")), edited);
        }
    }
}

#[test]
fn an_ignored_file_in_the_place_of_a_deleted_one_is_private() {
    for then in ["true", "git add --all", "git checkout .gitignore"] {
        let scene = Scene::new("");
        start(&scene, "mv other/note other/example || true; echo note >>.gitignore");
        scene.follow_up("Again.").exits(0);
        scene.worktree.write("other/note", PASSWORD).sh(then).exits(0);
        scene.follow_up("Once more.").exits(0).says("left out").says("other/note");
        finish(&scene);
        assert_eq!(scene.repo.git(["ls-tree", "--name-only", "proofrun/fix:other"]), "example");
        assert_eq!(scene.world.read("app-fix.ignored/other/note"), PASSWORD, "{then}");
    }
}

#[test]
fn a_deleted_file_is_tracked_again_once_it_is_restored_or_committed() {
    let scene = Scene::new("");
    start(&scene, "rm other/note; echo note >>.gitignore");
    scene.follow_up("Again.").exits(0);
    scene.worktree.write("other/note", "note\n");
    scene.review_again().exits(0).never_says("left out");
    scene.worktree.sh("echo two >other/note; git commit --no-verify -m Two other/note").exits(0);
    scene.worktree.write("other/note", "three\n");
    scene.review_again().exits(0).never_says("left out");
    scene.commit().exits(0);
    assert_eq!(scene.repo.git(["show", "proofrun/fix:other/note"]), "three");
}

#[test]
fn a_file_stays_private_when_a_person_takes_back_the_rule_that_ignored_it() {
    for undo in ["git stash", "git checkout .gitignore"] {
        let scene = Scene::new("");
        let writer =
            format!("{}; [[ $(cat) = *Again.* ]] || echo local >>.gitignore", crate::scene::FIX);
        scene.task(&writer, &approves_unless_shown()).flag("owned", ".").exits(0);
        scene.worktree.write("local", PASSWORD).sh(undo).exits(0);
        scene.follow_up("Again.").exits(0).says("left out");
        finish(&scene);
        assert_eq!(scene.world.read("app-fix.ignored/local"), PASSWORD, "{undo}");
    }
}

#[test]
fn a_repository_made_in_a_tracked_folder_is_left_out() {
    let scene = Scene::new("");
    start(&scene, "true");
    scene.worktree.sh("cd other; git init -q; echo key >.git/info/exclude").exits(0);
    scene.worktree.write("other/key", PASSWORD);
    scene.follow_up("Again.").exits(0).says("other/key");
    finish(&scene);
    assert_eq!(scene.repo.git(["show", "proofrun/fix:other/note"]), "note");
    assert_eq!(scene.world.read("app-fix.ignored/other/key"), PASSWORD);
}

#[test]
fn a_file_of_rules_can_become_a_link_and_then_a_folder() {
    let scene = Scene::new("");
    let harm = "if [ -L .gitignore ]; then rm .gitignore; mkdir .gitignore; echo a >.gitignore/a
        else mv .gitignore other/rules; ln -s other/rules .gitignore; fi";
    start(&scene, harm);
    scene.worktree.write(".env", PASSWORD);
    scene.follow_up("Again.").exits(0);
    scene.follow_up("Once more.").exits(0);
    finish(&scene);
    assert_eq!(scene.repo.git(["show", "proofrun/fix:.gitignore/a"]), "a");
}

#[test]
fn the_rules_that_an_earlier_release_kept_still_count() {
    let scene = Scene::attested();
    let pair = ".git/proofrun/tasks/app-fix/ignore-rules-0";
    scene.repo.write(&format!("{pair}/before/.gitignore"), "local\n");
    scene.repo.write(&format!("{pair}/after/.gitignore"), "");
    scene.worktree.write("src/local", PASSWORD);
    finish(&scene);
    assert_eq!(scene.world.read("app-fix.ignored/src/local"), PASSWORD);
}
