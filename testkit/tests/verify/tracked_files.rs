//! Only a change of content or mode is a write to a tracked file.

use testkit::till::*;

use crate::till;

fn with_database() -> Till {
    let till = till("");
    till.world().add_tool("python3");
    let create = "import sqlite3; sqlite3.connect('data/shop.db').executescript(\
        'pragma journal_mode = wal; create table items (name)')";
    till.write("data/notes", "note\n").sh(&format!("python3 -c \"{create}\"")).exits(0);
    till.commit("Add data");
    till.git(["branch", "-f", "main"]);
    till.discount();
    till
}

#[test]
fn opening_linking_or_touching_a_file_is_no_write() {
    let till = with_database();
    let harmless = r#"set -e
        python3 -c "import sqlite3; sqlite3.connect('data/shop.db').execute('select * from items')"
        python3 -c "open('rate', 'r+').read()"
        : >>README.md; touch api.md; chmod +x price; ln data/notes linked"#;
    let check = passes(&format!("{harmless}\n./price 20"), "1900");
    let verdict = with(&verdict(CORRECT, [check]), "build", format!("{harmless}; rm linked"));
    for mode in ["true", "files"] {
        till.verify_as(&verdict).flag("sandbox", mode).exits(0);
    }
}

#[test]
fn an_edit_that_is_put_back_is_still_a_write() {
    let till = with_database();
    let map = "import mmap; file = open('data/notes', 'r+b'); bytes = mmap.mmap(file.fileno(), 0); \
        bytes[0:1] = b'N'; bytes[0:1] = b'n'";
    for undone in [
        "cp -p data/notes old; echo NOTE >data/notes; cp -p old data/notes",
        "mv data/notes old; echo other >data/notes; mv old data/notes",
        "cp -a data new; rm -r data; mv new data",
        "chmod +x data/notes; sleep 1; chmod -x data/notes",
        "ln data/notes link; echo NOTE >link; echo note >link",
        &format!("python3 -c \"{map}\""),
    ] {
        let verdict = with(&discount_works(), "setup", undone);
        till.verify_as(&verdict).exits(2).says("wrote to tracked files: data/notes");
    }
}

#[test]
fn a_lock_file_that_is_edited_and_put_back_is_no_evidence() {
    let till = till("");
    till.write("package-lock.json", "640\n").script("price", "cat package-lock.json");
    till.commit("Pin a version");
    let pinned = "sed -i.bak s/640/520/ package-lock.json; ./price; mv package-lock.json{.bak,}";
    for mode in ["true", "files"] {
        let verify = till.verify_as(&verdict(CORRECT, [passes(pinned, "520")]));
        verify.flag("sandbox", mode).exits(2).says("wrote to tracked files: package-lock.json");
    }
}
