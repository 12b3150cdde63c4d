//! The structure that `docs/architecture.md` describes is the one that the code has.

use crate::imports::Crate;
use crate::{files, read};

/// The root file of each crate that is shipped.
const ROOTS: [&str; 5] = [
    "core/src/lib.rs",
    "spawn/src/main.rs",
    "queue-add/src/main.rs",
    "kill/src/main.rs",
    "verdict-gate/src/main.rs",
];

fn load(root: &str) -> Crate {
    Crate::load(root, &|file| std::fs::read_to_string(testkit::project_root().join(file)).ok())
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn layers_import_only_what_is_above_them() {
    assert_none(ROOTS.into_iter().flat_map(|root| load(root).imports_from_below()));
}

#[test]
fn no_modules_import_each_other() {
    assert_none(ROOTS.into_iter().flat_map(|root| load(root).cycles()));
}

#[test]
fn the_code_map_lists_each_crates_folders_in_order() {
    let page = read("docs/architecture.md");
    for root in ROOTS {
        let (src, _) = root.rsplit_once('/').unwrap();
        let is_folder = |name: &str| testkit::project_root().join(src).join(name).is_dir();
        let mut declared = load(root).layers();
        declared.retain(|name| is_folder(name));
        let row = format!("| `{src}/");
        let listed = page.lines().filter_map(|line| line.strip_prefix(&row)?.split('`').next());
        let listed: Vec<_> = listed.filter(|name| !name.contains(['/', '.'])).collect();
        assert_eq!(listed, declared, "the map, and then {root}");
    }
}

/// Clippy does the checking. This notices a change that would turn it off.
#[test]
fn the_pure_modules_deny_io() {
    for (root, name) in [
        ("core/src/lib.rs", "model"),
        ("core/src/lib.rs", "evidence"),
        ("verdict-gate/src/main.rs", "decide"),
        ("verdict-gate/src/main.rs", "report"),
    ] {
        let code = load(root);
        let own_list = root.split('/').next().unwrap().to_owned() + "/clippy.toml";
        assert!(!testkit::project_root().join(&own_list).exists(), "{own_list} hides the root's");
        for lint in ["disallowed_methods", "disallowed_types"] {
            assert!(code.denies(name, lint), "`{name}` must deny `clippy::{lint}`");
        }
    }
}

#[test]
fn the_tests_import_no_product_type() {
    assert!(!read("testkit/Cargo.toml").contains("proofrun"));
}

#[test]
fn each_invariants_test_exists() {
    let page = read("docs/architecture.md");
    let table = page.split("## Invariants").nth(1).unwrap().split("\n## ").next().unwrap();
    let code: String = ["core", "spawn", "testkit", "xtask"]
        .iter()
        .flat_map(|it| files(it, "rs"))
        .map(read)
        .collect();
    for name in table.split('`').skip(1).step_by(2) {
        assert!(code.contains(&format!("fn {name}(")), "{name}");
    }
}
