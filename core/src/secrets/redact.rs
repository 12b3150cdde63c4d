//! The one redaction, and the one set of rules for what a secret looks like.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::Sha;
use crate::{OrFail, Result};

pub const MARK: &str = "[redacted]";
/// No secret is longer, so text cut this far from what is kept cannot split one unseen.
pub const MAX_SECRET: usize = 16 * 1024;

/// Variables that hold a model key.
pub const MODEL_KEYS: [&str; 8] = [
    "PROOFRUN_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
    "MURMUR_API_KEY",
];
/// Variables that hold a GitHub token.
pub const GITHUB_TOKENS: [&str; 4] =
    ["GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "PROOFRUN_MERGE_TOKEN"];

/// A name, texts of which a match holds one, and a pattern. With a group, only that is secret.
type Rule = (&'static str, &'static [&'static str], &'static str);

const RULES: [Rule; 14] = [
    ("model API key", &["sk-"], r"\bsk-(?:(?:ant|proj|svcacct|admin)-[\w-]{12,}|\w{32,})"),
    ("Murmur API key", &["mur_"], r"\bmur_[\w-]{20,}"),
    ("GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"\bgh[pousr]_[\w.-]{29,}\w"),
    ("GitHub token", &["github_pat_"], r"\bgithub_pat_\w{22,}"),
    ("GitLab token", &["glpat-"], r"\bglpat-[\w-]{20,}"),
    ("AWS access key", &["AKIA", "ASIA"], r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (
        "AWS secret key",
        &["ccess_key", "CCESS_KEY", "ccessKey"],
        r#"(?i:secret_?access_?key)["']?[ \t]*[:=][ \t]*["']?([A-Za-z0-9/+]{40})"#,
    ),
    ("Google API key", &["AIza"], r"\bAIza[\w-]{35}"),
    ("Slack token", &["xox"], r"\bxox[abeprs]-[0-9]+-[\w-]{10,}"),
    ("Stripe key", &["k_live_"], r"\b[sr]k_live_\w{16,}"),
    ("npm token", &["npm_"], r"\bnpm_[A-Za-z0-9]{36}\b"),
    ("PyPI token", &["pypi-AgE"], r"\bpypi-AgE[\w-]{40,}"),
    (
        "private key",
        &["PRIVATE KEY"],
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:\s|\\[nr])*[\w+/=:,\s\\]{20,}(?:-?[\w+/=:,\s\\]+)*)",
    ),
    // A database on this machine is a fixture, and checks have to name its password.
    (
        "password in a URL",
        &["@"],
        r#"://[\w.%-]*:([^\s/@"'$<{\[][^\s/@"']{7,})@[A-Za-z][\w-]*\.[\w.-]+"#,
    ),
];

/// Each pattern is compiled only once some text could match it, which keeps start-up fast.
static PATTERNS: [std::sync::OnceLock<Regex>; RULES.len()] =
    [const { std::sync::OnceLock::new() }; RULES.len()];

/// The secrets in this process's environment. Short values would match ordinary words.
static KNOWN: LazyLock<Vec<String>> = LazyLock::new(|| {
    let secret = |name: &str, value: &str| {
        let ours = MODEL_KEYS.contains(&name) || GITHUB_TOKENS.contains(&name);
        let theirs = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|s| name.ends_with(s));
        (ours && value.len() >= 8) || (theirs && value.len() >= 16 && !value.starts_with('/'))
    };
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, value)| secret(name, value.trim()))
        .map(|(_, value)| value.trim().to_owned())
        .collect()
});

pub struct Finding {
    /// What it looks like, such as "GitHub token".
    pub kind: &'static str,
    pub range: Range<usize>,
}

/// Every secret in `bytes`, in order of its start.
pub fn find(bytes: &[u8]) -> Vec<Finding> {
    let mut found = Vec::new();
    for value in KNOWN.iter() {
        found.extend(memchr::memmem::find_iter(bytes, value).map(|start| Finding {
            kind: "secret from the environment",
            range: start..start + value.len(),
        }));
    }
    for ((kind, hints, pattern), compiled) in RULES.iter().zip(&PATTERNS) {
        if !hints.iter().any(|hint| memchr::memmem::find(bytes, hint.as_bytes()).is_some()) {
            continue;
        }
        let regex = compiled.get_or_init(|| {
            RegexBuilder::new(pattern).unicode(false).build().expect("each rule has a test")
        });
        let secrets =
            regex.captures_iter(bytes).filter_map(|groups| groups.iter().flatten().last());
        found.extend(secrets.map(|secret| Finding { kind, range: secret.range() }));
    }
    found.sort_by_key(|finding| finding.range.start);
    found
}

/// Whether `bytes` hold a key or token.
pub fn holds_key(bytes: &[u8]) -> bool {
    !find(bytes).is_empty()
}

/// `bytes[keep]` as text, without any secret that lies wholly or partly inside it.
pub fn excerpt(bytes: &[u8], keep: Range<usize>) -> String {
    let (mut clean, mut next) = (Vec::new(), keep.start);
    for Finding { range, .. } in find(bytes) {
        if range.end > next && range.start < keep.end {
            clean.extend(&bytes[next..range.start.max(next)]);
            clean.extend(MARK.as_bytes());
            next = range.end.min(keep.end);
        }
    }
    clean.extend(&bytes[next..keep.end]);
    String::from_utf8_lossy(&clean).into_owned()
}

pub fn text(text: &str) -> Cow<'_, str> {
    if find(text.as_bytes()).is_empty() {
        return text.into();
    }
    excerpt(text.as_bytes(), 0..text.len()).into()
}

/// Redacts every string in a value.
pub fn all<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    fn walk(value: &mut Value) {
        match value {
            Value::String(string) => *string = text(string).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(walk),
            Value::Object(fields) => {
                // A commit's id stays an id, even if a variable such as CACHE_KEY holds it.
                let is_id = |name: &str, value: &Value| {
                    ["commit", "head", "base", "tree"].contains(&name)
                        && value.as_str().is_some_and(|id| id.parse::<Sha>().is_ok())
                };
                fields
                    .iter_mut()
                    .filter(|(name, it)| !is_id(name, it))
                    .for_each(|(_, it)| walk(it));
            }
            _ => {}
        }
    }
    let mut json = serde_json::to_value(value).or_fail("redact")?;
    walk(&mut json);
    serde_json::from_value(json).or_fail("redact")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One for each rule, assembled here so that this file holds no secret.
    fn samples() -> [String; RULES.len()] {
        let body = |length| "Z9".repeat(40)[..length].to_owned();
        [
            format!("sk-ant-api03-{}", body(40)),
            format!("mur_{}", body(24)),
            format!("ghs_{}", body(36)),
            format!("github_pat_{}", body(60)),
            format!("glpat-{}", body(20)),
            format!("AKIA{}", body(16)),
            format!("AWS_SECRET_ACCESS_KEY={}", body(40)),
            format!("AIza{}", body(35)),
            format!("xoxb-1234-{}", body(24)),
            format!("sk_live_{}", body(24)),
            format!("npm_{}", body(36)),
            format!("pypi-AgE{}", body(50)),
            format!("-----BEGIN RSA PRIVATE {0}-----\n{1}\n{1}\n-----END", "KEY", body(64)),
            format!("https://deploy:{}@db.example.com/x", body(12)),
        ]
    }

    #[test]
    fn each_rule_hides_its_secret_wherever_the_text_is_cut() {
        for (sample, (kind, ..)) in samples().iter().zip(RULES) {
            let line = format!("before {sample} ; after");
            assert_eq!(find(line.as_bytes())[0].kind, kind);
            let clean = text(&line);
            assert!(clean.starts_with("before ") && clean.ends_with("; after"), "{clean}");
            assert_eq!(text(&clean), clean);
            for cut in 0..line.len() {
                for keep in [0..cut, cut..line.len()] {
                    assert!(!excerpt(line.as_bytes(), keep).contains("Z9"), "{kind} at {cut}");
                }
            }
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for line in [
            "task-list-item-checkbox-with-a-very-long-class-name sk-learn",
            "postgres://postgres:postgres@localhost:5432/shop",
            "postgres://postgres:postgres@127.0.0.1/shop",
            "https://user:${PASSWORD}@example.com npm_config_registry",
            "commit 3d3c42e5aac5ba805825da76410c181273ba90b1",
        ] {
            assert_eq!(text(line), line);
        }
    }
}
