use proofrun_core::model::policy::Policy;
use proofrun_core::model::reuse;

use crate::sample;

/// Sets every key that the first release had.
const EVERY_KEY: &str = include_str!("../samples/policy-1.yml");

/// The hashes that the first release's binaries put in records. Never regenerate them.
const FIRST_HASHES: [(&str, &str); 3] = [
    ("", "33ff10e93df610428a5555a184db8a4a5f274e3769e9fa43ea331f34af089d5e"),
    ("limits: {turns: 7}", "c7f095ca864c212e00e0597c3c6b455b53a34c7ea256a6433cfeb0b0fd4f6f43"),
    (EVERY_KEY, "4152cc4d54b8892e9818d9590daad19fdc26a58bb7ed5bd092841c85fc3bf8a3"),
];

fn parse(text: &str) -> Policy {
    Policy::parse(text.as_bytes(), "policy.yml").unwrap()
}

#[test]
fn the_first_releases_hash_is_accepted_for_its_own_policy_alone() {
    for (text, _) in FIRST_HASHES {
        for (hashed, hash) in FIRST_HASHES {
            assert_eq!(parse(text).has_hash(hash), text == hashed, "{text:?} and {hashed:?}");
        }
    }
}

/// A new key, or a new type for an old one, must leave these as they are.
#[test]
fn the_present_hash_does_not_drift() {
    assert_eq!(
        parse("").hash(),
        "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
    );
    assert_eq!(
        parse(EVERY_KEY).hash(),
        "65b5d08080a01103c32a01ec33f561616c377dfee5f1569edd7ba778d65f8489"
    );
}

#[test]
fn only_a_key_that_can_affect_evidence_changes_the_hash() {
    let others = ["protected", "forks", "evidence", "accept", "merge", "limits", "tasks"];
    for line in EVERY_KEY.lines() {
        let (key, _) = line.split_once(':').unwrap();
        assert_eq!(parse(line).has_hash(&parse("").hash()), others.contains(&key), "{line}");
    }
    assert_eq!(parse("base: true\nsandbox: {env: []}").hash(), parse("").hash());
    assert_ne!(parse("skip: []").hash(), parse("").hash());
}

#[test]
fn a_failure_with_the_first_releases_hash_applies_until_the_policy_changes() {
    let (text, hash) = FIRST_HASHES[1];
    for (text, applies) in [(text, true), ("limits: {turns: 7}\nsetup: make", false)] {
        let (policy, mut stored) = (parse(text), sample());
        stored.failures[0].subject.policy = hash.into();
        let mut now = stored.failures[0].subject.clone();
        now.policy = policy.hash();
        let stored = reuse::with_current_hashes(stored, &policy);
        assert_eq!(reuse::applies(&stored.failures[0], &now), applies, "{text}");
    }
}
