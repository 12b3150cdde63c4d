//! Deciding what a run gets of one setting, and noting the places that the setting names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proofrun_core::secrets::redact;

use super::address;
use super::sources::Sources;
use super::tools::{Kind, Tool};

/// The places that the allowed settings name, which runs must be able to reach.
#[derive(Debug, Default)]
pub struct Named {
    /// The HTTP and HTTPS URLs of registries and mirrors.
    pub registries: BTreeSet<String>,
    /// Each as a URL.
    pub proxies: BTreeSet<String>,
    /// CA bundles and local mirrors.
    pub paths: BTreeSet<PathBuf>,
}

pub struct Filter<'a> {
    sources: Sources<'a>,
    pub named: Named,
    pub warnings: BTreeSet<String>,
}

impl<'a> Filter<'a> {
    pub fn new(sources: Sources<'a>) -> Self {
        Self { sources, named: Named::default(), warnings: BTreeSet::new() }
    }

    /// The value that a run gets for a variable, if it gets any.
    pub fn variable(&mut self, tool: &Tool, name: &str, value: &str) -> Option<String> {
        let kind = tool.kind_of_variable(name)?;
        if !self.admit_name(name, "the environment") {
            return None;
        }
        self.admit_value(kind, name, value)
    }

    /// The value that a run gets for the setting at `key` in `file`, if it gets any.
    pub fn key(&mut self, tool: &Tool, file: &Path, key: &[String], value: &str) -> Option<String> {
        let kind = tool.kind_of_key(key);
        if kind.is_none() && !may_name_mirror(key, value) {
            return None;
        }
        let file = file.display().to_string();
        for name in key {
            if !self.admit_name(name, &file) {
                return None;
            }
        }
        let setting = format!("`{}` in {file}", key.last()?);
        let Some(kind) = kind else {
            self.warn(&format!("{setting} is not a setting that proofrun knows"));
            return None;
        };
        if kind == Kind::OfRegistry {
            let registry = key.iter().rev().nth(1)?;
            if address::without_logins(registry).as_ref() != Some(registry) {
                self.warn(&format!("A setting in {file} has a login in its name"));
                return None;
            }
            self.note_place(Kind::Registry, registry);
        }
        self.admit_value(kind, &setting, value)
    }

    pub fn warn(&mut self, fault: &str) {
        self.warnings.insert(format!("{fault}, so commands run without it."));
    }

    /// Whether a run may see this name. The warning does not quote it.
    fn admit_name(&mut self, name: &str, source: &str) -> bool {
        if address::name_holds_login(name) || redact::holds_key(name.as_bytes()) {
            self.warn(&format!("A setting in {source} has a login in its name"));
            return false;
        }
        redact_tokens(name);
        true
    }

    fn admit_value(&mut self, kind: Kind, name: &str, value: &str) -> Option<String> {
        let value = self.sources.expand_home(value);
        if self.sources.in_repository(Path::new(&value)) {
            self.warn(&format!("{name} names a path in the repository"));
            return None;
        }
        let is_address = matches!(kind, Kind::Registry | Kind::Proxy) || value.contains("://");
        let value = if is_address { address::without_logins(&value) } else { Some(value) };
        let Some(value) = value.filter(|it| !redact::holds_key(it.as_bytes())) else {
            self.warn(&format!("{name} holds a key or a malformed address"));
            return None;
        };
        redact_tokens(&value);
        match kind {
            Kind::Plain | Kind::OfRegistry => {}
            Kind::Path => self.note_place(kind, &value),
            Kind::Registry | Kind::Proxy => {
                for place in address::split(&value) {
                    self.note_place(kind, place);
                }
            }
        }
        Some(value)
    }

    fn note_place(&mut self, kind: Kind, place: &str) {
        let path = Path::new(place.strip_prefix("file://").unwrap_or(place));
        if path.is_absolute() {
            if !self.sources.in_repository(path) {
                self.named.paths.insert(path.to_owned());
            }
        } else if kind == Kind::Registry {
            self.named.registries.extend(address::url(place).map(str::to_owned));
        } else if kind == Kind::Proxy && !["false", "null"].contains(&place) {
            let scheme = if place.contains("://") { "" } else { "http://" };
            self.named.proxies.insert(format!("{scheme}{place}"));
        }
    }
}

/// Whether a setting that is not allowed looks like one whose loss a person should hear of.
fn may_name_mirror(key: &[String], value: &str) -> bool {
    let key = key.join("/").to_ascii_lowercase();
    let has = |word: &&str| key.contains(word);
    address::url(value).is_some()
        && ["mirror", "registr", "proxy", "index", "repo", "binary"].iter().any(has)
        && !key.contains("publish")
}

/// A mirror cannot be used without a token in its path, so that is passed on and hidden in output.
fn redact_tokens(addresses: &str) {
    for token in address::tokens(addresses) {
        redact::note_passed_value(token);
    }
}
