//! What the writer can reach, and what proofrun's own git takes from it.

use crate::scene::{FIX, Scene, approves};

#[test]
fn git_works_for_the_writer_but_the_real_repository_is_out_of_reach() {
    let scene = Scene::new("");
    let real = scene.repo.path().display();
    scene.repo.git(["config", "remote.origin.url", "https://example.com/private-remote"]);
    let writer = format!(
        "{FIX}; touch src/new; git status --short; (cd src; git diff | tail -1); git config -l
        git init -q $TMPDIR/own && git -C $TMPDIR/own status | head -1
        cat {real}/.git/config || echo no config
        for file in .git/hooks/x .git/objects/x .git/worktrees/app-fix/HEAD README.md; do
          echo x >{real}/$file || true
        done"
    );
    let run = scene.task(&writer, &approves()).exits(0).says("M src/add\n?? src/new");
    let run = run.says("+echo $(($1 + $2))").says("On branch").says("no config");
    run.never_says("private-remote");
    let unwritten = "test ! -e .git/hooks/x -a ! -e .git/objects/x
        ! grep -sx x .git/worktrees/app-fix/HEAD README.md | grep .";
    scene.repo.sh(unwritten).exits(0);
}

#[test]
fn nothing_that_the_writer_plants_is_run_by_proofrun() {
    let scene = Scene::new("");
    let ran = scene.world.path("ran");
    let gitlink = format!("160000,{},src/module", scene.repo.head());
    scene.repo.git(["update-index", "--add", "--cacheinfo", &gitlink]);
    scene.repo.git(["commit", "--quiet", "--message", "Add a submodule"]);
    scene.repo.git(["config", "core.hooksPath", "src/hooks"]);
    scene.repo.git(["config", "filter.tidy.clean", "src/hooks/planted"]);
    let writer = format!(
        "{FIX}; mkdir src/hooks; printf '#!/bin/sh\\ntouch {}\\n' >src/hooks/planted
        chmod +x src/hooks/planted
        for hook in post-index-change reference-transaction; do cp src/hooks/planted src/hooks/$hook; done
        rm .git
        for folder in . src/module; do
          git init -q $folder; echo $(git rev-parse HEAD) >$folder/.git/HEAD
          printf '[core]\\nfsmonitor = %s\\n' $PWD/src/hooks/planted >>$folder/.git/config
        done",
        ran.display()
    );
    scene.task(&writer, &approves()).exits(0);
    assert!(scene.worktree.read(".git").starts_with("gitdir: "));
    scene.commit().exits(0);

    scene.worktree.write("src/.gitattributes", "* filter=tidy\n");
    scene.review_again().exits(2).says("tidy");
    scene.worktree.remove("src/.gitattributes");
    scene.kill();
    assert!(!ran.exists());
}
