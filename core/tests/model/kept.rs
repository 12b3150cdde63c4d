use proofrun_core::model::kept::KeptChecks;

fn open(stored: &str) -> KeptChecks {
    KeptChecks::parse(stored.as_bytes(), "sample.yml").unwrap()
}

#[test]
fn a_kept_file_opens_whole() {
    let kept = open(include_str!("../samples/kept.yml"));
    assert_eq!(kept.paths, ["apps/api/**"]);
    assert_eq!(kept.projects, ["api"]);
    assert!(kept.whole_projects);
    assert_eq!(kept.build, "make");
    assert_eq!(kept.setup, "./serve &\n./wait-for-it\n");
    assert_eq!(kept.files[0].content, "./price 20");
    assert_eq!(kept.checks[0].expect, ["cents 1800"]);
    assert_eq!(kept.checks[1].exit, 2);
}

#[test]
fn a_kept_file_with_a_seed_and_a_comparison_opens_whole() {
    let stored = include_str!("../samples/kept-comparison.yml");
    let without_comments = stored.lines().filter(|line| !line.starts_with('#'));
    assert_eq!(Vec::from_iter(open(stored).to_yaml().lines()), Vec::from_iter(without_comments));
}
