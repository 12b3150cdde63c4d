use crate::{files, read};

/// The code under a folder, without its unit tests.
fn sources(folder: &str) -> Vec<(String, String)> {
    let code = |path| read(path).split("#[cfg(test)]").next().unwrap().to_owned();
    files(folder, "rs").into_iter().map(|path| (path.display().to_string(), code(path))).collect()
}

fn assert_none_of(folder: &str, banned: &[&str]) {
    for (path, code) in sources(folder) {
        assert_eq!(banned.iter().find(|text| code.contains(*text)), None, "{path}");
    }
}

#[test]
fn layers_import_only_what_is_above_them() {
    let page = read("docs/architecture.md");
    let cells = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let layers: Vec<_> = cells.filter_map(|path| path.split_once("/src/")).collect();
    assert_eq!(layers.len(), 15);
    for (index, (package, layer)) in layers.iter().enumerate() {
        let below = layers[index + 1..].iter().filter(|(other, _)| other == package);
        let below: Vec<_> = below.map(|(_, name)| format!("crate::{name}")).collect();
        assert_none_of(
            &format!("{package}/src/{layer}"),
            &Vec::from_iter(below.iter().map(String::as_str)),
        );
    }
    let io = [
        "std::fs",
        "std::env",
        "std::net",
        "std::process",
        "Instant::",
        "SystemTime",
        "git::",
        "http::",
        "os::files",
        "os::env",
        "os::now",
    ];
    for pure in ["core/src/model", "verdict-gate/src/decide", "verdict-gate/src/report"] {
        assert_none_of(pure, &io);
    }
    assert_none_of("spawn/src/driver", &["Verdict::"]);
    assert!(!read("testkit/Cargo.toml").contains("proofrun"));
}

#[test]
fn the_gate_cannot_start_a_worker() {
    assert_none_of(
        "verdict-gate/src",
        &["save_and_wake", ".queue_add(", "Backend::spawn", "Request::"],
    );
    assert!(!read("verdict-gate/Cargo.toml").contains("landlock"));
}

#[test]
fn each_invariants_test_exists() {
    let page = read("docs/architecture.md");
    let table = page.split("## Invariants").nth(1).unwrap().split("\n## ").next().unwrap();
    let code: String =
        ["core", "testkit"].iter().flat_map(|it| files(it, "rs")).map(read).collect();
    for name in table.split('`').skip(1).step_by(2) {
        assert!(code.contains(&format!("fn {name}(")), "{name}");
    }
}
