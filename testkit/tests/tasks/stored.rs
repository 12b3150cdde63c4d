//! A task that an earlier release stored still opens. The samples are never regenerated.

use testkit::project_root;

use crate::scene::{FIX, Scene};

#[test]
fn a_format_1_task_is_still_attested_and_can_be_followed_up_committed_and_killed() {
    is_still_attested_and_can_be_followed_up_committed_and_killed("format-1");
}

#[test]
fn a_format_2_task_is_still_attested_and_can_be_followed_up_committed_and_killed() {
    is_still_attested_and_can_be_followed_up_committed_and_killed("format-2");
}

fn is_still_attested_and_can_be_followed_up_committed_and_killed(sample: &str) {
    let scene = Scene::attested();
    scene.world.assert_no_processes();
    let (folder, root) = (scene.folder(), scene.world.root().to_str().unwrap());
    let samples = project_root().join("testkit/tests/tasks/samples").join(sample);
    std::fs::remove_dir_all(&folder).unwrap();
    // Those releases had the writer work in the worktree itself.
    scene.repo.sh("rm -r ../app-fix.writer .git/proofrun").exits(0);
    for sample in samples.read_dir().unwrap().flatten() {
        let text = scene.world.read(sample.path());
        let text = text.replace("WORLD", root).replace("BASE_SHA", &scene.repo.head());
        scene.world.write(folder.join(sample.file_name()), text);
    }
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    scene.edit_agent(|agent| agent["updated"] = now.into());
    assert_eq!(scene.stored("agent.json")["settings"]["tuning"]["agent_command"], FIX);

    scene.commit().exits(0);
    scene.worktree.sh("echo '# Usage: add A B' >>src/add").exits(0);
    scene.review_again().flag("prompt", "Keep the help.").exits(0);
    scene.commit().exits(0);
    scene.kill();
    assert!(!scene.worktree.path().exists());
}
