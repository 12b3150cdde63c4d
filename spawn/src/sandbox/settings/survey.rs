//! Reading this machine's settings by the allow-list.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use proofrun_core::secrets::redact;
use serde_json::Value;

use super::formats::{self, Format};
use super::tools::{Kind, TOOLS, Tool};
use super::{address, xml};

const MAX_FILE: u64 = 1024 * 1024;

/// What a run gets. Nothing here holds a login.
#[derive(Debug, Default)]
pub struct Settings {
    /// The content of each file, by its path from `HOME`.
    pub files: BTreeMap<PathBuf, String>,
    pub variables: BTreeMap<String, String>,
    /// The HTTP and HTTPS URLs of the registries and mirrors that the settings name.
    pub registries: BTreeSet<String>,
    /// The proxies that the settings name, each as a URL.
    pub proxies: BTreeSet<String>,
    /// The CA bundles and local mirrors that the settings name, which a run must be able to read.
    pub paths: BTreeSet<PathBuf>,
    /// The machine's own files, by their real paths, which a run may not read even in a folder that
    /// it is shown. Each has the content that can take its place, if any is allowed.
    pub withheld: BTreeMap<PathBuf, Option<String>>,
    /// A sentence for each file or setting that had to be left out.
    pub warnings: BTreeSet<String>,
}

/// Where to look for settings.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub home: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    /// The folders that a change could have written. No file in them is read, and no setting that
    /// points into them is passed on.
    pub repository: &'a [PathBuf],
    /// The prefixes that tools are installed in, those in use last.
    pub installations: &'a [PathBuf],
    /// Other folders that a run is shown. Their files lose their logins too, but may be anyone's, so
    /// they open no address or path.
    pub others: &'a [PathBuf],
    /// Whether a run can have another file in the place of one of the machine's. If not, a file that
    /// can hold no login stays readable, and the others' settings go in the run's home folder.
    pub can_replace: bool,
}

impl Settings {
    pub fn read(sources: Sources<'_>) -> Self {
        let Sources { home, env, repository, installations, others, can_replace } = sources;
        let mut survey = Survey { home, env, repository, can_replace, found: Self::default() };
        for tool in TOOLS {
            for file in system_files(tool, others) {
                survey.read(tool, &file);
            }
        }
        survey.found = Self { withheld: survey.found.withheld, ..Self::default() };
        for tool in TOOLS {
            survey.variables(tool);
            let mut merged = Value::Null;
            for file in system_files(tool, installations) {
                if let Some(file) = survey.read(tool, &file)
                    && !can_replace
                    && file.may_hold_login
                {
                    formats::merge(&mut merged, file.allowed);
                }
            }
            for name in tool.files {
                if let Some(file) = survey.locate(name).and_then(|it| survey.read(tool, &it)) {
                    formats::merge(&mut merged, file.allowed);
                }
            }
            if let Some(content) = write(tool, &merged)
                && let Some((_, name)) = tool.files.last().and_then(|it| it.rsplit_once("~/"))
            {
                survey.found.files.insert(name.into(), content);
            }
        }
        survey.found
    }
}

fn system_files(tool: &Tool, installations: &[PathBuf]) -> Vec<PathBuf> {
    let (fixed, installed): (Vec<_>, Vec<_>) =
        tool.system_files.iter().map(PathBuf::from).partition(|file| file.is_absolute());
    let installed = installations.iter().flat_map(|it| installed.iter().map(|file| it.join(file)));
    fixed.into_iter().chain(installed).collect()
}

/// A file with the `allowed` settings, unless there are none.
fn write(tool: &Tool, allowed: &Value) -> Option<String> {
    match allowed {
        Value::Null => None,
        Value::String(xml) => Some(xml.clone()),
        tree => formats::write(tool.format, tree),
    }
}

/// One of the machine's files.
struct Selection {
    /// A tree, or for XML its text.
    allowed: Value,
    may_hold_login: bool,
}

struct Survey<'a> {
    home: &'a Path,
    env: &'a BTreeMap<String, String>,
    repository: &'a [PathBuf],
    can_replace: bool,
    found: Settings,
}

impl Survey<'_> {
    fn variables(&mut self, tool: &Tool) {
        for (name, value) in self.env {
            if let Some(kind) = tool.kind_of_variable(name)
                && self.admit_name(name, "the environment")
                && let Some(value) = self.admit(kind, name, value)
            {
                self.found.variables.insert(name.clone(), value);
            }
        }
    }

    /// The first of the alternatives whose variable is set.
    fn locate(&self, alternatives: &str) -> Option<PathBuf> {
        alternatives.split_whitespace().find_map(|name| {
            let (start, rest) = name.split_at(name.find('/').unwrap_or(name.len()));
            let start = match start.strip_prefix('$') {
                Some(variable) => self.env.get(variable).filter(|value| !value.is_empty())?,
                None => start,
            };
            Some(PathBuf::from(self.expand(&format!("{start}{rest}"))))
        })
    }

    fn expand(&self, path: &str) -> String {
        path.strip_prefix("~/").map_or(path.into(), |it| self.home.join(it).display().to_string())
    }

    fn in_repository(&self, path: &Path) -> bool {
        let inside = |path: &Path| self.repository.iter().any(|folder| path.starts_with(folder));
        inside(path) || path.is_absolute() && path.canonicalize().is_ok_and(|real| inside(&real))
    }

    /// Withholds a file, and returns what is allowed of it, if anything is.
    fn read(&mut self, tool: &Tool, source: &Path) -> Option<Selection> {
        if source.is_relative() || !source.is_file() || self.in_repository(source) {
            return None;
        }
        let file = self.select(tool, source).unwrap_or_else(|| {
            let source = source.display();
            self.warn(format!("{source} is unreadable, malformed or over {MAX_FILE} bytes"));
            Selection { allowed: Value::Null, may_hold_login: true }
        });
        if self.can_replace || file.may_hold_login {
            self.found.withheld.insert(source.canonicalize().ok()?, write(tool, &file.allowed));
        }
        Some(file).filter(|file| !file.allowed.is_null())
    }

    fn select(&mut self, tool: &Tool, source: &Path) -> Option<Selection> {
        let mut bytes = Vec::new();
        let size = File::open(source).ok()?.take(MAX_FILE + 1).read_to_end(&mut bytes).ok()?;
        if size as u64 > MAX_FILE {
            return None;
        }
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        let text = text.trim_start_matches('\u{feff}');
        let mut is_whole = true;
        let mut allow = |path: &[String], value: &str| {
            let name = format!("`{}` in {}", path.last()?, source.display());
            let file = source.display().to_string();
            let kind = tool.kind_of_key(path);
            let kind = kind.filter(|_| path.iter().all(|name| self.admit_name(name, &file)));
            let kept = kind.and_then(|kind| self.admit(kind, &name, value));
            let is_inert = value.is_empty() || path.last()? == "schemaLocation";
            is_whole &= is_inert || kept.as_deref() == Some(value);
            kept
        };
        if tool.format == Format::Xml {
            // Comments are overlooked here. Maven ships a file full of them, and stops if it cannot
            // read that file.
            let xml = Some(xml::select(text, &mut allow)?).filter(|xml| !xml.is_empty());
            return Some(Selection { allowed: xml.into(), may_hold_login: !is_whole });
        }
        let whole = formats::parse(tool.format, text)?;
        let allowed = formats::select(&whole, &mut Vec::new(), &mut allow).unwrap_or_default();
        Some(Selection { allowed, may_hold_login: !is_whole || text.contains(['#', ';']) })
    }

    /// Whether a run may see this name. The warning does not quote it.
    fn admit_name(&mut self, name: &str, source: &str) -> bool {
        if address::name_holds_login(name) || redact::holds_key(name.as_bytes()) {
            self.warn(format!("A setting in {source} has a login in its name"));
            return false;
        }
        for token in address::tokens(name) {
            redact::note_passed_value(token);
        }
        true
    }

    /// The value that a run gets for an allowed setting. Notes the places that it names.
    fn admit(&mut self, kind: Kind, name: &str, value: &str) -> Option<String> {
        let value = self.expand(value);
        if self.in_repository(Path::new(&value)) {
            return None;
        }
        let is_address = matches!(kind, Kind::Registry | Kind::Proxy) || value.contains("://");
        let value = if is_address { address::without_logins(&value) } else { Some(value) };
        let Some(value) = value.filter(|it| !redact::holds_key(it.as_bytes())) else {
            self.warn(format!("{name} holds a key or a malformed address"));
            return None;
        };
        // The mirror cannot be used without a token in its path, so that is passed on and redacted.
        for token in address::tokens(&value) {
            redact::note_passed_value(token);
        }
        let places = match kind {
            Kind::Plain => Vec::new(),
            Kind::Path => vec![value.as_str()],
            Kind::Registry | Kind::Proxy => address::split(&value).collect(),
        };
        for place in places {
            let path = Path::new(place.strip_prefix("file://").unwrap_or(place));
            if path.is_absolute() {
                if !self.in_repository(path) {
                    self.found.paths.insert(path.to_owned());
                }
            } else if kind == Kind::Registry {
                self.found.registries.extend(address::url(place).map(str::to_owned));
            } else if kind == Kind::Proxy && !["false", "null"].contains(&place) {
                let scheme = if place.contains("://") { "" } else { "http://" };
                self.found.proxies.insert(format!("{scheme}{place}"));
            }
        }
        Some(value)
    }

    fn warn(&mut self, fault: String) {
        self.found.warnings.insert(format!("{fault}, so commands run without it."));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)], env: &[(&str, &str)]) -> Settings {
        let home = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = home.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let (home, repository) = (home.path(), &[home.path().join("project")]);
        Settings::read(Sources {
            home,
            env: &env,
            repository,
            installations: &[],
            others: &[],
            can_replace: true,
        })
    }

    /// A file's name, what a person has in it, and what a run gets. `URL` is a mirror.
    const FILES: &[(&str, &str, &str)] = &[
        (
            ".npmrc",
            "; //m/:_authToken=HIDDEN\n@a:registry = \"URL\" # HIDDEN\n//m/:_auth=HIDDEN\n",
            "@a:registry=URL\n",
        ),
        (
            ".yarnrc",
            "# HIDDEN\nregistry \"URL\"\n\"//m/:_authToken\" HIDDEN\nstrict-ssl false\n",
            "\"registry\" \"URL\"\n\"strict-ssl\" false\n",
        ),
        (
            ".yarnrc.yml",
            "npmScopes:\n  a:\n    npmRegistryServer: URL\n    npmAuthToken: HIDDEN\n",
            "npmScopes: {\"a\":{\"npmRegistryServer\":\"URL\"}}\n",
        ),
        (
            ".config/pip/pip.conf",
            "[global]\nextra-index-url =\n  URL # was HIDDEN\n  URL\nclient-cert: /HIDDEN\n",
            "[global]\nextra-index-url = \n    URL\n    URL\n",
        ),
        (
            ".config/uv/uv.toml",
            "index = [{ url = 'URL', password = 'HIDDEN', default = true }]\n",
            "[[index]]\ndefault = true\nurl = \"URL\"\n",
        ),
        (
            ".config/pypoetry/config.toml",
            "repositories.a.url = 'URL'\npypi-token.a = 'HIDDEN'\n",
            "[repositories.a]\nurl = \"URL\"\n",
        ),
        (
            ".cargo/config.toml",
            "[registries.a]\nindex = 'sparse+URL'\ntoken = 'HIDDEN'\n[env]\nA = 'HIDDEN'\n",
            "[registries.a]\nindex = \"sparse+URL\"\n",
        ),
        (".config/go/env", "GOPROXY=URL,URL|direct\nGOAUTH=HIDDEN\n", "GOPROXY=URL,URL|direct\n"),
        (
            ".config/mise/config.toml",
            "[env]\nA = 'HIDDEN'\n[tools]\ngo = '1'\nnode = { version = '2', a = 'HIDDEN' }\n",
            "[tools]\ngo = \"1\"\n\n[tools.node]\nversion = \"2\"\n",
        ),
        (".tool-versions", "python 3.12 3.11 # HIDDEN\n", "python 3.12 3.11\n"),
        (
            ".m2/settings.xml",
            "<settings xmlns='urn:a'><servers><server><id>HIDDEN</id></server></servers>
            <mirrors><mirror><url><!-- HIDDEN -->URL</url></mirror></mirrors><proxies><proxy>
            <host>p</host><port>1</port><password>HIDDEN</password></proxy></proxies></settings>",
            "<settings>\n<mirrors>\n<mirror>\n<url>URL</url>\n</mirror>\n</mirrors>\n<proxies>\n\
            <proxy>\n<host>p</host>\n<port>1</port>\n</proxy>\n</proxies>\n</settings>\n",
        ),
        (".gemrc", "---\n:sources:\n- URL\n:api_key: HIDDEN\n", ":sources:\n- \"URL\"\n"),
        (
            ".bundle/config",
            "BUNDLE_MIRROR__HTTPS://A__TEST/: URL\nBUNDLE_MIRROR__A__TEST: me:HIDDEN\n",
            "BUNDLE_MIRROR__HTTPS://A__TEST/: \"URL\"\n",
        ),
        (
            ".nuget/NuGet/NuGet.Config",
            "<configuration><packageSources><clear/><add key='a' value='URL'/></packageSources>
            <config><add key='http_proxy.password' value='HIDDEN'/></config></configuration>",
            "<configuration>\n<packageSources>\n<clear></clear>\n<add key=\"a\" value=\"URL\"/>\n\
            </packageSources>\n</configuration>\n",
        ),
    ];

    #[test]
    fn each_file_is_rebuilt_from_its_allowed_keys_however_it_was_saved() {
        let mirror = "https://mirror.test/@a";
        for (name, theirs, ours) in FILES {
            let theirs = theirs.replace("URL", "https://me:HIDDEN@mirror.test/@a?t=HIDDEN");
            for theirs in [format!("\u{feff}{}", theirs.replace('\n', "\r\n")), theirs] {
                let settings = read(&[(name, &theirs)], &[]);
                let expected = BTreeMap::from([(name.into(), ours.replace("URL", mirror))]);
                assert_eq!(settings.files, expected, "{:?}", settings.warnings);
                assert_eq!(settings.registries.contains(mirror), ours.contains("URL"), "{name}");
                assert_eq!(settings.proxies.contains("http://p:1"), ours.contains("<proxy>"));
            }
        }
    }

    #[test]
    fn variables_are_allowed_by_name_and_lose_their_logins() {
        let settings = read(
            &[],
            &[
                ("npm_config_registry", "http://HIDDEN@a.test"),
                ("UV_INDEX", "firm=https://me:p@HIDDEN@b.test/simple"),
                ("https_proxy", "me:HIDDEN@[::1]:9"),
                ("PIP_CERT", "/certs/ca.pem"),
                ("PIP_INDEX_URL", "https://me:HIDDEN/x@c.test"),
                ("NPM_CONFIG_OTP", "HIDDEN"),
                ("UV_INDEX_FIRM_USERNAME", "HIDDEN"),
                ("CARGO_REGISTRIES_INDEX_TOKEN", "HIDDEN"),
            ],
        );
        assert!(!format!("{settings:?}").contains("HIDDEN"), "{settings:?}");
        assert_eq!(settings.variables.len(), 4);
        assert!(settings.registries.contains("https://b.test/simple"));
        assert!(settings.proxies.contains("http://[::1]:9"));
        assert!(settings.paths.contains(Path::new("/certs/ca.pem")));
        assert!(settings.warnings.iter().any(|it| it.starts_with("PIP_INDEX_URL")));
    }

    #[test]
    fn a_variable_may_name_the_file_unless_a_change_could_have_written_it() {
        let files = [(".npmrc", "fund=1"), ("ci/rc", "fund=2"), ("project/rc", "fund=3")];
        let npmrc = |path| read(&files, &[("NPM_CONFIG_USERCONFIG", path)]).files.pop_first();
        assert_eq!(npmrc("~/ci/rc"), Some((".npmrc".into(), "fund=2\n".into())));
        assert_eq!(npmrc("~/project/rc"), None);
    }

    #[test]
    fn a_malformed_file_is_named_and_never_quoted() {
        let settings = read(&[(".config/uv/uv.toml", "password = HIDDEN")], &[]);
        assert!(settings.files.is_empty() && !format!("{settings:?}").contains("HIDDEN"));
        assert!(settings.warnings.iter().any(|it| it.contains("uv.toml is unreadable")));
    }
}
