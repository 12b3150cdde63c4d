//! In a build and in an agent's run, files and folders behave as they do in a shell.

use testkit::till::*;
use testkit::{Step, json};

use crate::vendors::scene;
use crate::{as_ordinary_user, till};

/// Renames a file or folder and puts it back. Unlike `mv`, it never falls back to copying.
pub const RENAME: &str = r#"rename() { perl -e 'rename $ARGV[0], "$ARGV[0].aside" and rename "$ARGV[0].aside", $ARGV[0] or die "$ARGV[0]: $!"' "$1"; }"#;
const AS_IN_A_SHELL: &str = "rename .proofrun; rename .git
    git mv .proofrun moved; git mv moved .proofrun
    git clone -q . $(mktemp -d) 2>/dev/null
    inode=$(stat -c %i .git/HEAD); ln .git/HEAD $(mktemp -d)/link; test $(stat -c %i .git/HEAD) = $inode";

#[test]
fn every_build_can_rename_tracked_folders_and_those_that_an_earlier_build_made() {
    let policy = json!({
        "build": format!("{RENAME}\n{AS_IN_A_SHELL}\nmkdir -p out/policy ~/store; touch ~/store/a"),
        "projects": {"till": {
            "paths": ["**"],
            "build": format!("{RENAME}\n{AS_IN_A_SHELL}\nrename out/policy; ln ~/store/a out/a"),
        }},
    });
    let till = till(&policy.to_string());
    till.discount();
    let build = format!("set -e; {RENAME}; rename out; rename ~/store; ln ~/store/a out/b");
    let check = passes("test out/a -ef out/b && ./price 20", "1900");
    till.verify_as(&with(&verdict(CORRECT, [check]), "build", build)).exits(0).says("(new)");
}

#[test]
fn an_agents_run_can_rename_any_folder_on_either_side() {
    let (till, model) = scene("api", "build: mkdir -p out/deps ~/store/v1", []);
    let command = format!(
        "set -e; {RENAME}; {AS_IN_A_SHELL}; rename out/deps; rename ~/store/v1; echo $((6 * 7))"
    );
    let run_on = |side| Step::run_with(json!({"command": command, "on": side}));
    model.push([run_on("head"), run_on("base"), concludes(&discount_works())]);
    till.verify().exits(0);
    for call in &model.requests()[1..] {
        assert!(call.latest().contains("exit 0\n42"), "{}", call.latest());
    }
}

#[test]
fn a_copy_has_exactly_what_the_build_left_and_nothing_that_it_removed() {
    let list = r"find . ~/made ~/.cache/pip -path ./.git -prune -o -type d -printf '%p %m\n' \
        -o -printf '%p %y %m %n %s %T@ %l\n' | sort; cksum out/sparse; stat -c %y out/old
        python3 -c 'import os; print(os.getxattr(*map(str, os.sys.argv[1:])))' out/a user.note";
    let build = format!(
        "mkdir -p out/old out/read-only ~/made; cd out
        echo one >a; ln a ~/made/a; ln -s a link; ln -s nowhere dangling; mkfifo pipe
        echo closed >closed; chmod 0 closed; touch read-only/file; chmod 555 read-only
        truncate -s 9M sparse; echo middle >>sparse; truncate -s 20M sparse
        python3 -c 'import os; os.setxattr(\"a\", \"user.note\", b\"kept\")'
        touch -hd 2001-02-03 a link old; cd ..
        rm -r ~/.cache/pip/{{gone,emptied}}; mkdir ~/.cache/pip/emptied; echo ours >~/.cache/pip/edited
        ({list}) >~/before"
    );
    let till = till(&json!({"build": build}).to_string());
    for file in ["gone", "emptied/file", "edited", "untouched"] {
        till.world().write(format!("home/.cache/pip/{file}"), "theirs");
    }
    // The base's files under `.proofrun` replace the change's, in a layer above the checkout.
    till.write(".proofrun/added", "");
    till.discount();
    let agent = format!(
        "set -e; diff ~/before <({list}) >&2; test $(du -k out/sparse | cut -f1) -lt 1000
        test -z \"$(ls -A .proofrun | grep added)\"; {}",
        answer(&leaving_out(&discount_works(), &[".proofrun/**"]))
    );
    as_ordinary_user(till.world(), till.verify_with(&agent)).exits(0);
}
