//! The allow-list: where each tool keeps its settings, and which of them a run gets.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::formats::Format;

/// What a setting's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The addresses of registries or mirrors, or folders that stand in for them.
    Registry,
    /// A fact about the registry whose address is the name of the setting's table.
    OfRegistry,
    Proxy,
    /// A file or folder that the tool must be able to read, such as a CA bundle.
    Path,
    Plain,
}

/// Keys are separated by spaces. In a key, `/` steps into a table and `*` stands for any text.
/// Letter case, `-` and `_` are ignored, so one key covers a file's spelling and a variable's.
pub struct Tool {
    /// The files that the tool merges, weakest first. Each entry lists alternatives, of which the
    /// first whose variable is set is read. The very last name is the one that a run gets.
    pub files: &'static [&'static str],
    /// Files in the folders that a run is shown. A relative one is looked for in each installation.
    pub system_files: &'static [&'static str],
    pub format: Format,
    /// The tables of a file in which the keys may stand.
    pub tables: &'static [&'static str],
    /// What turns a key into the name of a variable, if the tool reads any.
    pub prefix: Option<&'static str>,
    pub keys: &'static [(Kind, &'static str)],
}

use Kind::{OfRegistry, Path, Plain, Proxy, Registry};

const BASE: Tool = Tool {
    files: &[],
    system_files: &[],
    format: Format::Toml,
    tables: &[""],
    prefix: None,
    keys: &[],
};

const NPM_KEYS: &[(Kind, &str)] = &[
    (Registry, "registry @*:registry disturl electron-mirror node-mirror:release"),
    (Proxy, "proxy http-proxy https-proxy"),
    (Path, "cafile nodedir"),
    (
        Plain,
        "ca noproxy strict-ssl offline prefer-offline audit fund update-notifier yes maxsockets
        fetch-retries fetch-retry-factor fetch-retry-mintimeout fetch-retry-maxtimeout fetch-timeout
        network-timeout network-concurrency omit-lockfile-registry-resolved replace-registry-host
        legacy-peer-deps engine-strict ignore-scripts node-linker shamefully-hoist
        auto-install-peers strict-peer-dependencies minimum-release-age prefix",
    ),
];

pub const GRADLE_HOME: &str = "$GRADLE_USER_HOME ~/.gradle";

/// Its one key stands for every address in a script.
pub const GRADLE_SCRIPT: Tool =
    Tool { format: Format::GradleScript, keys: &[(Registry, "url")], ..BASE };

pub const TOOLS: &[Tool] = &[
    // Variables that many tools share, and those of tools that have no file.
    Tool {
        prefix: Some(""),
        keys: &[
            (Proxy, "HTTP_PROXY HTTPS_PROXY ALL_PROXY"),
            (
                Registry,
                "RUSTUP_DIST_SERVER RUSTUP_UPDATE_ROOT COREPACK_NPM_REGISTRY NODEJS_ORG_MIRROR
                NVM_NODEJS_ORG_MIRROR PLAYWRIGHT_DOWNLOAD_HOST ELECTRON_MIRROR MVNW_REPOURL
                BUN_CONFIG_REGISTRY JSR_URL JSR_NPM_URL",
            ),
            (
                Path,
                "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO
                NODE_EXTRA_CA_CERTS NIX_SSL_CERT_FILE AWS_CA_BUNDLE HTTPLIB2_CA_CERTS DENO_CERT
                GRPC_DEFAULT_SSL_ROOTS_FILE_PATH CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
            ),
            (
                Plain,
                "NO_PROXY RUSTUP_TOOLCHAIN RUSTUP_AUTO_INSTALL COREPACK_INTEGRITY_KEYS
                COREPACK_ENABLE_STRICT COREPACK_ENABLE_NETWORK COREPACK_ENABLE_AUTO_PIN
                COREPACK_ENABLE_DOWNLOAD_PROMPT COREPACK_DEFAULT_TO_LATEST DENO_TLS_CA_STORE
                DENO_NO_UPDATE_CHECK NODE_USE_ENV_PROXY NODE_USE_SYSTEM_CA",
            ),
        ],
        ..BASE
    },
    // npm, whose files pnpm, Bun and Deno read too. Only Bun reads the first.
    Tool {
        files: &[
            "$XDG_CONFIG_HOME/.npmrc",
            "$NPM_CONFIG_GLOBALCONFIG $npm_config_globalconfig",
            "$NPM_CONFIG_USERCONFIG $npm_config_userconfig ~/.npmrc",
        ],
        system_files: &["/etc/npmrc", "/usr/etc/npmrc", "etc/npmrc", ".npmrc"],
        format: Format::Npmrc,
        prefix: Some("NPM_CONFIG_"),
        keys: NPM_KEYS,
        ..BASE
    },
    // pnpm 10 and earlier.
    Tool {
        files: &["$XDG_CONFIG_HOME/pnpm/rc ~/.config/pnpm/rc"],
        format: Format::Npmrc,
        prefix: Some("PNPM_CONFIG_"),
        keys: NPM_KEYS,
        ..BASE
    },
    // pnpm 11 and later.
    Tool {
        files: &[
            "$PNPM_CONFIG_HOME/auth.ini $XDG_CONFIG_HOME/pnpm/auth.ini ~/.config/pnpm/auth.ini",
        ],
        format: Format::Npmrc,
        keys: NPM_KEYS,
        ..BASE
    },
    Tool {
        files: &["$PNPM_CONFIG_HOME/config.yaml $XDG_CONFIG_HOME/pnpm/config.yaml
            ~/.config/pnpm/config.yaml"],
        format: Format::Yaml,
        keys: &[
            (Registry, "registry registries/* namedRegistries/* nodeDownloadMirrors/*"),
            (
                OfRegistry,
                "registries/*/scopes registries/*/prefix registries/*/serverType
                registries/*/supportsTimeField",
            ),
            (Proxy, "proxy httpProxy httpsProxy"),
            (Path, "cafile"),
            (
                Plain,
                "ca noProxy strictSsl offline preferOffline updateNotifier maxsockets fetchRetries
                fetchRetryFactor fetchRetryMintimeout fetchRetryMaxtimeout fetchTimeout
                networkConcurrency minimumReleaseAge minimumReleaseAgeExclude strictDepBuilds
                registrySupportsTimeField",
            ),
        ],
        ..BASE
    },
    // Bun.
    Tool {
        files: &["$XDG_CONFIG_HOME/.bunfig.toml ~/.bunfig.toml"],
        keys: &[
            (
                Registry,
                "install/registry install/registry/url install/scopes/* install/scopes/*/url",
            ),
            (Path, "install/cafile"),
            (Plain, "telemetry install/ca install/linker install/minimumReleaseAge"),
        ],
        ..BASE
    },
    // Yarn 1.
    Tool {
        files: &["~/.yarnrc"],
        system_files: &["/etc/yarnrc", "/usr/etc/yarnrc", "etc/yarnrc", "share/.yarnrc", ".yarnrc"],
        format: Format::Yarnrc,
        prefix: Some("YARN_"),
        keys: NPM_KEYS,
        ..BASE
    },
    // Yarn 2 and later.
    Tool {
        files: &["~/.yarnrc.yml"],
        system_files: &[".yarnrc.yml"],
        format: Format::Yaml,
        prefix: Some("YARN_"),
        keys: &[
            (Registry, "npmRegistryServer npmScopes/*/npmRegistryServer"),
            (
                Proxy,
                "httpProxy httpsProxy networkSettings/*/httpProxy networkSettings/*/httpsProxy",
            ),
            (Path, "caFilePath httpsCaFilePath networkSettings/*/httpsCaFilePath"),
            (
                Plain,
                "enableStrictSsl unsafeHttpWhitelist httpTimeout httpRetry networkConcurrency
                enableTelemetry enableScripts nodeLinker",
            ),
        ],
        ..BASE
    },
    Tool {
        files: &[
            "$PIP_CONFIG_FILE ~/.pip/pip.conf",
            "$PIP_CONFIG_FILE $XDG_CONFIG_HOME/pip/pip.conf ~/.config/pip/pip.conf",
        ],
        system_files: &["/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/usr/pip.conf", "pip.conf"],
        format: Format::Ini,
        tables: &["*/"],
        prefix: Some("PIP_"),
        keys: &[
            (Registry, "index index-url extra-index-url find-links"),
            (Proxy, "proxy"),
            (Path, "cert constraint"),
            (
                Plain,
                "no-index trusted-host timeout default-timeout retries prefer-binary only-binary
                no-binary disable-pip-version-check root-user-action progress-bar
                break-system-packages",
            ),
        ],
    },
    Tool {
        files: &["$UV_CONFIG_FILE $XDG_CONFIG_HOME/uv/uv.toml ~/.config/uv/uv.toml"],
        system_files: &["/etc/uv/uv.toml", "/etc/xdg/uv/uv.toml"],
        tables: &["", "pip/"],
        prefix: Some("UV_"),
        keys: &[
            (
                Registry,
                "index index/url default-index index-url extra-index-url find-links
                python-install-mirror pypy-install-mirror",
            ),
            (Proxy, "http-proxy https-proxy"),
            (
                Plain,
                "index/name index/default index/explicit index/format index-strategy no-index
                native-tls system-certs allow-insecure-host insecure-host no-proxy offline
                http-timeout http-retries concurrent-downloads link-mode exclude-newer frozen locked
                python python-preference python-downloads system-python",
            ),
        ],
        ..BASE
    },
    Tool {
        files: &["$POETRY_CONFIG_DIR/config.toml $XDG_CONFIG_HOME/pypoetry/config.toml
            ~/.config/pypoetry/config.toml"],
        prefix: Some("POETRY_"),
        keys: &[
            (Registry, "repositories/*/url"),
            (
                Plain,
                "virtualenvs/create virtualenvs/in-project installer/parallel installer/max-workers
                requests/max-retries requests/timeout",
            ),
        ],
        ..BASE
    },
    Tool {
        files: &["$POETRY_CONFIG_DIR/auth.toml $XDG_CONFIG_HOME/pypoetry/auth.toml
            ~/.config/pypoetry/auth.toml"],
        keys: &[(Path, "certificates/*/cert")],
        ..BASE
    },
    Tool {
        files: &[
            "$CARGO_HOME/config ~/.cargo/config",
            "$CARGO_HOME/config.toml ~/.cargo/config.toml",
        ],
        prefix: Some("CARGO_"),
        keys: &[
            (Registry, "registries/*/index source/*/registry source/*/git"),
            (Proxy, "http/proxy"),
            (Path, "http/cainfo http/proxy-cainfo source/*/directory source/*/local-registry"),
            (
                Plain,
                "source/*/replace-with source/*/branch source/*/tag source/*/rev registry/default
                registries/*/protocol http/timeout http/check-revoke http/multiplexing
                http/low-speed-limit http/ssl-version net/retry net/offline net/git-fetch-with-cli
                incremental build/incremental build/jobs build/target build/rustflags
                target/*/linker target/*/rustflags profile/*/debug profile/*/opt-level profile/*/lto
                profile/*/incremental profile/*/codegen-units profile/*/strip profile/*/panic
                profile/*/debug-assertions profile/*/overflow-checks profile/*/split-debuginfo",
            ),
        ],
        ..BASE
    },
    Tool {
        files: &["$GOENV $XDG_CONFIG_HOME/go/env ~/.config/go/env"],
        format: Format::Assignments,
        prefix: Some(""),
        keys: &[
            (Registry, "GOPROXY GOSUMDB"),
            (Plain, "GONOSUMDB GONOPROXY GOPRIVATE GOINSECURE GOFLAGS GOTOOLCHAIN CGO_ENABLED"),
        ],
        ..BASE
    },
    Tool {
        files: &["$MISE_GLOBAL_CONFIG_FILE $MISE_CONFIG_DIR/config.toml
            $XDG_CONFIG_HOME/mise/config.toml ~/.config/mise/config.toml"],
        keys: &[
            (Registry, "settings/node/mirror_url settings/go_download_mirror"),
            (Plain, "tools/* tools/*/version settings/idiomatic_version_file_enable_tools"),
        ],
        ..BASE
    },
    // asdf and mise. Every line is a tool and its versions.
    Tool { files: &["~/.tool-versions"], format: Format::Words, keys: &[(Plain, "*")], ..BASE },
    // conda.
    Tool {
        system_files: &["/etc/conda/.condarc", "/etc/conda/condarc", ".condarc", "condarc"],
        format: Format::Yaml,
        keys: &[
            (Registry, "channels default_channels channel_alias custom_channels/*"),
            (Proxy, "proxy_servers/*"),
            (Path, "ssl_verify"),
            (Plain, "channel_priority always_yes auto_update_conda solver"),
        ],
        ..BASE
    },
    // Maven.
    Tool {
        files: &["~/.m2/settings.xml"],
        system_files: &[
            "/etc/maven/settings.xml",
            "conf/settings.xml",
            "libexec/conf/settings.xml",
        ],
        format: Format::Xml,
        tables: &["settings/", "settings/profiles/profile/"],
        keys: &[
            (Registry, "mirrors/mirror/url *repositories/*repository/url"),
            (Proxy, "proxies/proxy/host"),
            (
                Plain,
                "offline mirrors/mirror/id mirrors/mirror/mirrorOf mirrors/mirror/blocked
                mirrors/mirror/name
                proxies/proxy/id proxies/proxy/active proxies/proxy/protocol proxies/proxy/port
                proxies/proxy/nonProxyHosts id activation/activeByDefault
                activeProfiles/activeProfile *repositories/*repository/id
                *repositories/*repository/*/enabled",
            ),
        ],
        ..BASE
    },
    // Gradle. Its init scripts, and a project's own, may take their mirror from a property.
    Tool {
        files: &["$GRADLE_USER_HOME/gradle.properties ~/.gradle/gradle.properties"],
        system_files: &["gradle.properties"],
        format: Format::Properties,
        keys: &[
            (
                Registry,
                "*mirror *mirror*url *repo*url *maven*url *nexus*url *artifactory*url
                systemProp.org.gradle.internal.plugins.portal.url.override",
            ),
            (Proxy, "systemProp.http.proxyHost systemProp.https.proxyHost"),
            (Path, "systemProp.javax.net.ssl.trustStore"),
            (
                Plain,
                "systemProp.http.proxyPort systemProp.https.proxyPort systemProp.http.nonProxyHosts
                systemProp.https.nonProxyHosts systemProp.javax.net.ssl.trustStoreType
                org.gradle.daemon org.gradle.parallel org.gradle.workers.max
                org.gradle.java.installations.auto-download",
            ),
        ],
        ..BASE
    },
    Tool {
        files: &["~/.gemrc", "$GEMRC ~/.gemrc"],
        system_files: &["/etc/gemrc", "etc/gemrc"],
        format: Format::Yaml,
        keys: &[
            (Registry, ":sources"),
            (Proxy, "http_proxy :http_proxy"),
            (Path, ":ssl_ca_cert"),
            (Plain, ":ssl_verify_mode"),
        ],
        ..BASE
    },
    // Bundler keeps a host's login under the host's name, which may well start with `mirror.`.
    Tool {
        files: &["$BUNDLE_USER_CONFIG $BUNDLE_USER_HOME/config ~/.bundle/config"],
        format: Format::Yaml,
        prefix: Some(""),
        keys: &[
            (Registry, "BUNDLE_MIRROR__ALL BUNDLE_MIRROR__HTTP*:*"),
            (Path, "BUNDLE_SSL_CA_CERT"),
            (Plain, "BUNDLE_SSL_VERIFY_MODE BUNDLE_RETRY BUNDLE_TIMEOUT BUNDLE_JOBS"),
        ],
        ..BASE
    },
    Tool {
        files: &["~/.nuget/NuGet/NuGet.Config"],
        system_files: &["/etc/opt/NuGet/Config/NuGet.Config"],
        format: Format::Xml,
        tables: &["configuration/"],
        keys: &[
            (Registry, "packageSources/add=*/value"),
            (Proxy, "config/add=http_proxy/value"),
            (
                Plain,
                "packageSources/clear packageSources/add=*/key packageSources/add=*/protocolVersion
                packageSources/add=*/allowInsecureConnections disabledPackageSources/add=*/key
                disabledPackageSources/add=*/value packageSourceMapping/packageSource=*/key
                packageSourceMapping/packageSource=*/package/pattern config/add=http_proxy/key
                config/add=no_proxy/key config/add=no_proxy/value",
            ),
        ],
        ..BASE
    },
];

/// The names in an installation's own folder that are, or lead to, some tool's settings file.
pub fn names_in_installations() -> BTreeSet<&'static str> {
    let files = TOOLS.iter().flat_map(|tool| tool.system_files).chain(&["init.d"]);
    files.filter(|file| !file.starts_with('/')).filter_map(|file| file.split('/').next()).collect()
}

impl Tool {
    /// Where its system files may be, on a machine with these installations.
    pub fn files_in(&self, installations: &[PathBuf]) -> Vec<PathBuf> {
        let (fixed, relative): (Vec<_>, Vec<_>) =
            self.system_files.iter().map(PathBuf::from).partition(|file| file.is_absolute());
        let installed =
            installations.iter().flat_map(|prefix| relative.iter().map(|file| prefix.join(file)));
        fixed.into_iter().chain(installed).collect()
    }

    /// The file that a run gets, from its `HOME`.
    pub fn file_in_home(&self) -> Option<&'static str> {
        Some(self.files.last()?.rsplit_once("~/")?.1)
    }

    /// The kind of the setting at `path` in a file, if it is allowed.
    pub fn kind_of_key(&self, path: &[String]) -> Option<Kind> {
        self.find(|key| {
            self.tables.iter().any(|table| {
                let steps = || table.split_terminator('/').chain(key.split('/'));
                steps().count() == path.len()
                    && steps().zip(path).all(|(step, name)| fits(step, name))
            })
        })
    }

    pub fn kind_of_variable(&self, name: &str) -> Option<Kind> {
        let prefix = self.prefix?;
        let (start, rest) = name.split_at_checked(prefix.len())?;
        if !start.eq_ignore_ascii_case(prefix) {
            return None;
        }
        self.find(|key| fits(key, rest))
    }

    fn find(&self, wanted: impl Fn(&str) -> bool) -> Option<Kind> {
        let group = self.keys.iter().find(|(_, keys)| keys.split_whitespace().any(&wanted));
        group.map(|(kind, _)| *kind)
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    fn matches(pattern: &[u8], name: &[u8]) -> bool {
        match pattern.split_first() {
            None => name.is_empty(),
            Some((b'*', rest)) => (0..=name.len()).any(|skip| matches(rest, &name[skip..])),
            Some((first, rest)) => name.first() == Some(first) && matches(rest, &name[1..]),
        }
    }
    let plain = |text: &str| -> Vec<u8> {
        text.bytes().filter(|it| !b"-_/".contains(it)).map(|it| it.to_ascii_lowercase()).collect()
    };
    matches(&plain(pattern), &plain(name))
}
