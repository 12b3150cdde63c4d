//! The writer works in a copy, which follows the worktree, and whose changes come back to it.

use testkit::{Signal, eventually};

use crate::scene::{FIX, Scene, approves};

#[test]
fn every_kind_of_change_reaches_the_worktree_and_the_copy_in_turn() {
    let changes = "rm README.md; mkdir README.md; echo in >README.md/file
        rm -r other; echo flat >other; ln -s add src/link
        echo odd >$'src/odd\\xff\\nname'; chmod +x .gitignore";
    let list = "find . -name .git -prune -o -printf '%y %m %p %l\\n' -type f -exec cksum {} + \
        | grep -av '^d ' | sort";
    let files = |scene: &Scene, folder| scene.world.sh(list).cwd(folder).exits(0).stdout;

    let by_person = Scene::attested();
    by_person.worktree.sh(changes).exits(0);
    let expected = files(&by_person, "app-fix");
    by_person.follow_up("Again.").exits(1).says("does not own").never_says("kept");
    assert_eq!(files(&by_person, "app-fix.writer"), expected);

    let by_writer = Scene::new("");
    let task = by_writer.task(&format!("{FIX}; {changes}"), &approves());
    task.flag("owned", ".").exits(0).never_says("not applied");
    assert_eq!(files(&by_writer, "app-fix"), expected);
    by_writer.kill().never_says("kept");
    assert!(!by_writer.world.path("app-fix.writer").exists());
}

#[test]
fn an_edit_made_while_the_writer_works_is_never_replaced() {
    let scene = Scene::new("");
    let writer = format!("{FIX}; echo writer | tee src/new README.md; rm -r other; sleep 602 || :");
    let task = scene.task(&writer, &approves()).flag("owned", ".").start();
    let sleeper = || scene.world.processes().into_iter().find(|it| it.command == "sleep 602");
    eventually("the writer has written", || sleeper().is_some());
    let files = ["README.md", "other/note", "src/new"];
    for file in files {
        scene.worktree.write(file, "mine\n");
    }
    sleeper().unwrap().signal(Signal::TERM);
    task.wait().exits(0).says("were not applied").says("README.md, other/note, src/new");
    assert_eq!(files.map(|file| scene.worktree.read(file)), ["mine\n"; 3]);
    assert_eq!(scene.world.read("app-fix.writer.kept/src/new"), "writer\n");
}

#[test]
fn what_the_writer_builds_lasts_between_its_turns_and_stays_out_of_the_worktree() {
    let scene = Scene::new("");
    scene.task(&format!("{FIX}; echo built >>.env"), &approves()).exits(0);
    scene.follow_up("Again.").exits(0);
    assert!(!scene.worktree.path().join(".env").exists());
    scene.kill().says("app-fix.writer.kept");
    assert_eq!(scene.world.read("app-fix.writer.kept/.env"), "built\nbuilt\n");
}

#[test]
fn a_copy_that_is_deleted_or_edited_between_turns_changes_nothing_and_loses_nothing() {
    let scene = Scene::attested();
    scene.world.sh("rm -r app-fix.writer").exits(0);
    scene.follow_up("Again.").exits(0);
    scene.world.sh("cd app-fix.writer; rm -r other; echo mine >README.md").exits(0);
    scene.follow_up("Once more.").exits(0);
    assert_eq!(scene.worktree.git(["status", "--short"]).trim(), "M src/add");
    assert_eq!(scene.world.read("app-fix.writer.kept/README.md"), "mine\n");
}
