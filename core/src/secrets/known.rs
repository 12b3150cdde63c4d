//! The secrets in this process's environment, and in the settings that it passes to commands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::bytes::{Regex, RegexBuilder};

use super::readings;
use crate::os::{env, passed_variables};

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

/// The variable that holds a protected preview's headers, one `Name: value` to a line.
pub const PREVIEW_HEADERS: &str = "PREVIEW_HEADERS";

const CREDENTIAL: &str = "secret from the environment";
/// A passed value that nothing marks as a credential. It may be only a region or a host.
pub const PASSED: &str = "value of a `sandbox.env` variable";

/// What names a job and its commit. Reports and links are made of these, and they are no secret.
const PUBLIC: [&str; 6] = [
    "GITHUB_REPOSITORY",
    "GITHUB_SERVER_URL",
    "GITHUB_SHA",
    "GITHUB_REF",
    "GITHUB_HEAD_REF",
    "GITHUB_BASE_REF",
];

/// A long line is also known in pieces of this many bytes, so that no cut can hide it.
const PIECE: usize = 1024;

/// Each text to hide, with its kind.
pub type Known = BTreeMap<Vec<u8>, &'static str>;

/// The values that were found in settings, rather than in the environment.
static NOTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// From now on, redaction in this process hides a value that commands are given in a setting.
pub fn note_passed_value(value: &str) {
    NOTED.lock().unwrap_or_else(PoisonError::into_inner).insert(value.to_owned());
}

pub fn values() -> Arc<Known> {
    /// It holds the number of variables and values that it was made from, which only grows.
    static CACHE: Mutex<Option<(usize, Arc<Known>)>> = Mutex::new(None);
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let passed = passed_variables();
    let noted = NOTED.lock().unwrap_or_else(PoisonError::into_inner);
    let sources = passed.len() + noted.len();
    match &*cache {
        Some((count, known)) if *count == sources => known.clone(),
        _ => cache.insert((sources, Arc::new(gather(&passed, &noted)))).1.clone(),
    }
}

/// Whether `text` holds a model key or a GitHub token that proofrun itself uses.
pub fn holds_own_credential(text: &str) -> bool {
    let mut values = MODEL_KEYS.into_iter().chain(GITHUB_TOKENS).filter_map(env);
    values.any(|value| text.contains(value.trim()))
}

/// Whether a value is too short or too common to be told from other text.
pub fn is_ordinary(value: &[u8]) -> bool {
    let is_word = value.len() <= 20 && value.iter().all(u8::is_ascii_lowercase);
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    let mut parts = unsigned.splitn(2, |byte| *byte == b'.');
    value.len() < 8 || is_word || parts.all(|part| part.iter().all(u8::is_ascii_digit))
}

fn gather(passed: &[(String, Arc<str>)], noted: &BTreeSet<String>) -> Known {
    let mut known: Known = noted.iter().map(|value| (value.clone().into(), PASSED)).collect();
    for (name, policy) in passed {
        let Some(value) = env(name) else { continue };
        let kind = if names_credential(name) { CREDENTIAL } else { PASSED };
        for (text, kind) in forms(value.trim(), kind) {
            // What the policy spells out is public already, and its commands must stay whole.
            let quoted = serde_json::json!(String::from_utf8_lossy(&text)).to_string();
            if !is_ordinary(&text) && !policy.contains(&quoted[1..quoted.len() - 1]) {
                known.insert(text, kind);
            }
        }
    }
    for (name, value) in std::env::vars_os() {
        let Some((name, value)) = name.to_str().zip(value.to_str().map(str::trim)) else {
            continue;
        };
        let is_ours = MODEL_KEYS.contains(&name) || GITHUB_TOKENS.contains(&name);
        let looks_secret =
            ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|ending| name.ends_with(ending))
                && value.len() >= 16
                && !value.starts_with('/');
        if looks_secret || is_ours && value.len() >= 8 {
            let parts = forms(value, CREDENTIAL).into_iter();
            known.extend(parts.filter(|(text, _)| !is_ordinary(text)));
            known.insert(value.into(), CREDENTIAL);
        }
    }
    for header in env(PREVIEW_HEADERS).unwrap_or_default().lines() {
        let value = header.split_once(':').map_or(header, |(_, value)| value).trim();
        // A `Cookie` header holds several values, which a server may print one at a time.
        let cookies = value.split(';').filter_map(|pair| Some(pair.split_once('=')?.1));
        let parts = cookies.chain([value]).flat_map(|part| forms(part, CREDENTIAL));
        known.extend(parts.filter(|(text, _)| !is_ordinary(text)));
    }
    for public in PUBLIC.into_iter().filter_map(env) {
        known.retain(|text, _| memchr::memmem::find(public.as_bytes(), text).is_none());
    }
    known
}

/// `AUTH_TOKEN` does, and `NEXTAUTH_URL` does not. A webhook's address is its credential.
fn names_credential(name: &str) -> bool {
    let name = name.to_uppercase();
    let words = ["KEY", "TOKEN", "SECRET", "PASS", "PWD", "CREDENTIAL", "AUTH"];
    let labels = ["_URL", "_URI", "_HOST", "_DOMAIN", "_FILE", "_PATH", "_DIR", "_NAME", "_EMAIL"];
    let is_label = labels.iter().any(|ending| name.ends_with(ending));
    name.contains("WEBHOOK") || !is_label && words.iter().any(|word| name.contains(word))
}

/// A value, and the parts of it that may be printed alone.
fn forms(value: &str, kind: &'static str) -> Vec<(Vec<u8>, &'static str)> {
    // A form's encoding writes a space as `+`.
    let mut forms = vec![(value.into(), kind), (value.replace(' ', "+").into(), kind)];
    // This is how a shell quotes it, as under `set -x`.
    forms.push((value.replace('\'', r"'\''").into(), kind));
    // The first and last lines of a PEM file are the same in every such file.
    for line in value.lines().map(str::trim).filter(|line| !line.starts_with("-----")) {
        forms.extend(line.as_bytes().chunks(PIECE).map(|piece| (piece.to_vec(), kind)));
    }
    for password in passwords(value) {
        forms.push((password.into(), CREDENTIAL));
        if let Some(decoded) = readings::percent_decoded(password.as_bytes()) {
            forms.push((decoded.bytes, CREDENTIAL));
        }
    }
    forms
}

/// Where a value that is not a URL holds a credential: as a named field of a connection string or of
/// JSON, in the address of Go's MySQL driver, or after the scheme of an `Authorization` header.
const INNER_CREDENTIAL: &str = r#"(?ix)
    (?:password|passwd|pwd|secret|token|(?:account|access|api|private)[_-]?key) ["']? \s* [=:] \s*
        (?: '([^']*)' | "([^"]*)" | \{([^}]*)\} | ([^\s;&]+) )
    | ^[^:/]*:(.+)@(?:tcp|unix)?[(/]
    | \b(?:bearer|basic)\s+(\S+)$"#;

/// The passwords in URLs of any scheme, and the other credentials that a value holds.
fn passwords(value: &str) -> Vec<&str> {
    let in_logins = value.split("://").skip(1).filter_map(|rest| {
        let (login, _) = rest.split_whitespace().next()?.rsplit_once('@')?;
        Some(login.split_once(':').map_or(login, |(_, password)| password))
    });
    let mut found: Vec<_> = in_logins.collect();
    // Most values are a bare key, and compiling the pattern would only slow the start.
    if value.contains(['=', ':', ' ']) {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            RegexBuilder::new(INNER_CREDENTIAL).unicode(false).build().expect("it has a test")
        });
        for groups in PATTERN.captures_iter(value.as_bytes()) {
            found.extend(groups.iter().skip(1).flatten().filter_map(|it| value.get(it.range())));
        }
    }
    found
}
