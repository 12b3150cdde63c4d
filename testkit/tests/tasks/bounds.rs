//! What is refused before anything is run.

use crate::scene::{FIX, Scene, approves, dummy_secret};

const NEVER: &str = "echo the reviewer was asked >&2; exit 1";

#[test]
fn every_way_of_touching_another_path_is_refused() {
    let scene = Scene::attested();
    for (edit, said) in [
        ("echo x >>README.md", "does not own: README.md"),
        ("touch src-new", "does not own: src-new"),
        ("rm other/note", "does not own: other/note"),
        ("git mv other/note src/note", "does not own: other/note"),
        ("mv src/add other/add", "does not own: other/add"),
        ("chmod +x other/note", "does not own: other/note"),
        ("rm -r other; ln -s src other", "does not own: other, other/note"),
        ("rm README.md; mkdir README.md; touch README.md/x", "own: README.md, README.md/x"),
        ("touch $'odd\\xff\\nname'", "does not own: odd"),
        ("ln -s ../../app src/out", "lead out of the repository: src/out"),
        ("true", "Nothing has changed"),
    ] {
        scene.worktree.sh(&format!("git reset -q --hard; git clean -qfd; {edit}")).exits(0);
        scene.review_again().exits(1).says(said).never_says("Asking for reviews");
    }
}

#[test]
fn a_stray_file_goes_back_to_the_writer() {
    let writer = format!("{FIX}; if grep -q 'not own: stray'; then rm stray; else touch stray; fi");
    Scene::new("").task(&writer, &approves()).exits(0).says("Sending the findings back");
}

#[test]
fn a_secret_is_named_by_place_and_reaches_no_reviewer_even_from_a_binary_file() {
    let (scene, secret) = (Scene::new(""), dummy_secret());
    let (start, rest) = secret.split_at(2);
    let writer =
        format!("echo '* -diff' >src/.gitattributes; printf '\\0\\n%s%s' {start} {rest} >src/key");
    let run = scene.task(&writer, NEVER).exits(1).says("src/key:2 (GitHub token)");
    run.never_says(&secret).never_says("Asking for reviews");
}

#[test]
fn a_change_cannot_relax_or_break_its_own_policy() {
    let scene =
        Scene::new("{protected: [], checks: [{name: sums, run: src/add 1 2, expect: [3]}]}");
    let writer = "echo '' >.proofrun/policy.yml; echo 'echo 4' >src/add";
    scene.task(writer, NEVER).flag("owned", ".proofrun").exits(1).says("failed twice");
    scene.worktree.write(crate::scene::POLICY, "cheks: []");
    scene.review_again().exits(1).says("breaks the policy");
}
