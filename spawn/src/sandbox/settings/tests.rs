use std::collections::BTreeMap;
use std::path::Path;

use super::sources::Sources;
use super::survey::Settings;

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
        ".npmrc",
        "ca[]=\"A\\nB=\"\nkey[]=HIDDEN\nca[] = \"C\"\nregistry=URL\n",
        "ca[]=\"A\\nB=\"\nca[]=\"C\"\nregistry=URL\n",
    ),
    (".npmrc", "ca=\"A\\nB\"\n", "ca=\"A\\nB\"\n"),
    (".config/pnpm/auth.ini", "registry=URL\n//m/:_authToken=HIDDEN\n", "registry=URL\n"),
    (
        ".config/pnpm/config.yaml",
        "registries:\n  default: URL\n_auth:\n  a: HIDDEN\n",
        "registries: {\"default\":\"URL\"}\n",
    ),
    (
        ".bunfig.toml",
        "[install]\nregistry = { url = 'URL', token = 'HIDDEN' }\n\
        scopes.a = 'https://a.test/:_authToken=HIDDEN'\n",
        "[install.registry]\nurl = \"URL\"\n\n[install.scopes]\na = \"https://a.test/\"\n",
    ),
    (
        ".gradle/gradle.properties",
        "! HIDDEN\nmirrorUrl : URL\nmirrorPassword=a\\\n  repoUrl=HIDDEN\n",
        "mirrorUrl=URL\n",
    ),
    (
        ".gradle/init.d/mirror.gradle.kts",
        "val secret = \"HIDDEN\"\nrepositories { // HIDDEN\nmaven(\"URL\") { name = \"firm\"\n\
        credentials(Kind::class) { password = secret + \"}HIDDEN\" } } }\nprintln(\"HIDDEN\")",
        "repositories { \nmaven(\"URL\") { name = \"firm\"\n } }\nprintln(\"\")",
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
            assert_eq!(settings.named.registries.contains(mirror), ours.contains("URL"), "{name}");
            assert_eq!(settings.named.proxies.contains("http://p:1"), ours.contains("<proxy>"));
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
    assert!(settings.named.registries.contains("https://b.test/simple"));
    assert!(settings.named.proxies.contains("http://[::1]:9"));
    assert!(settings.named.paths.contains(Path::new("/certs/ca.pem")));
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
    assert!(settings.warnings.iter().any(|it| it.contains("uv.toml is not valid TOML")));
}

#[test]
fn a_gradle_script_that_could_hold_a_login_is_left_out_and_named() {
    for code in [
        "ext.key = 'HIDDEN'",
        "ext.key = /HIDDEN/",
        "ext.key = 12345678",
        "ext.key = \"/HIDDEN\"",
        "repo.credentials.password = '''HIDDEN'''",
        "url \"https://a.test/${key ?: 'HIDDEN'}\"",
        "name = 'a'; key 'HIDDEN'",
        "/* /* */ HIDDEN */",
    ] {
        let script = format!("repositories {{ maven {{ url 'https://a.test' }} }}\n{code}");
        let settings = read(&[(".gradle/init.gradle", &script)], &[]);
        assert!(settings.files.is_empty(), "{code}");
        assert!(!settings.named.registries.contains("https://a.test"), "{code}");
        assert!(!format!("{settings:?}").contains("HIDDEN"), "{code}");
        assert!(settings.warnings.iter().any(|it| it.contains("init.gradle has text")), "{code}");
    }
}
