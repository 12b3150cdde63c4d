//! What a run can reach. Every address here is a stand-in, in a namespace of the test's own.

use testkit::internet::{Internet, PROXY, STRICT_PROXY};
use testkit::till::Till;
use testkit::{Cmd, Run, World};

use crate::till;

/// `get URL` prints the URL and the response, or else curl's exit status. That is 6 for an unknown
/// name, 7 for a refused connection and 56 for a reset one.
const GET: &str =
    r#"get() { echo "${*: -1} -> $(curl -gsS "$@" 2>/dev/null || echo "exit $?")"; }"#;

pub struct Scene {
    pub till: Till,
    pub internet: Internet,
}

impl Scene {
    pub fn new(policy: &str) -> Self {
        let till = till(policy);
        Self { internet: Internet::start(till.world()), till }
    }

    pub fn world(&self) -> &World {
        self.till.world()
    }

    pub fn command(&self, script: &str) -> Cmd {
        let spawn = self.till.spawn().args(["--agent", "command", "--prompt", "go"]);
        self.internet.enter(spawn.flag("agent-command", format!("{GET}\n{script}")))
    }

    /// What a script prints in a run.
    pub fn run(&self, script: &str) -> Run {
        self.command(script).exits(0)
    }

    /// What proofrun says of a script that fails in a run.
    pub fn fail(&self, script: &str) -> Run {
        let run = self.command(&format!("{{\n{script}\n}} >&2; exit 1")).run();
        assert_ne!(run.code, Some(0));
        run
    }

    pub fn python(&self, code: &str) -> String {
        format!("python3 - <<'END'\nimport socket\n{code}\nEND")
    }

    pub fn assert_never_saw(&self, text: &str) {
        assert!(!self.internet.log().contains(text), "{}", self.internet.log());
    }
}

pub fn allow(entry: &str, key: &str) -> String {
    format!("add `{entry}` to the policy's `sandbox.{key}`")
}

#[test]
fn public_names_work_on_the_web_ports_and_unknown_names_fail_as_by_hand() {
    Scene::new("")
        .run("get www.public.test; get WWW.Public.test.:443; get mixed.test; get missing.test")
        .says("www.public.test -> reached 11.0.0.1:80")
        .says(":443 -> reached 11.0.0.1:443")
        .says("mixed.test -> reached 11.0.0.1:80")
        .says("missing.test -> exit 6");
}

#[test]
fn a_run_listens_on_any_port_and_still_reaches_the_same_ports_outside() {
    let scene = Scene::new("");
    let code = r#"
import urllib.request
held = [socket.create_server(("0.0.0.0", port)) for port in (53, 80, 443, 8080)]
held += [socket.create_server(("::1", port), family=socket.AF_INET6) for port in (53, 80, 443)]
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.bind(("0.0.0.0", 53))
for name in ("localhost", "::1", "alias.test", "loopback.test", socket.gethostname()):
    socket.create_connection((name, 80))
print(urllib.request.urlopen("http://www.public.test").read().decode())"#;
    scene.run(&scene.python(code)).says("reached 11.0.0.1:80");
    scene.assert_never_saw("connect 127.");
}

#[test]
fn a_link_local_or_private_address_cannot_be_reached_in_any_spelling() {
    let scene = Scene::new("");
    let hosts = "169.254.7.7 2851997447 0xa9.0xfe.7.7 [::ffff:169.254.7.7] link-local.test \
                 mapped.test intranet.test db 10.0.0.1";
    let run = scene.fail(&format!("set -f; for host in {hosts}; do get $host; done"));
    let run = hosts.split(' ').fold(run, |run, host| run.says(&format!("{host} -> exit 7")));
    run.says("`sandbox.services`");
    scene.fail("get 169.254.7.7").says(&allow("169.254.7.7:80", "services"));
    scene
        .fail("get intranet.test")
        .says("its address, 10.0.0.1, is not public")
        .says(&allow("intranet.test:80", "services"));
    scene.assert_never_saw("connect");
}

#[test]
fn a_service_on_the_machines_loopback_cannot_be_reached() {
    let scene = Scene::new("");
    let hosts = "localhost 127.0.0.1 127.1 0.0.0.0 loopback.test alias.test 198.18.0.1 198.19.0.1";
    let run = scene.fail(&format!("for host in {hosts}; do get $host:5432; done"));
    hosts.split(' ').fold(run, |run, host| run.says(&format!("{host}:5432 -> exit 7")));
    scene.fail("get localhost:5432").says(&allow("localhost:5432", "services"));
    scene.assert_never_saw("connect");
}

#[test]
fn waiting_for_the_runs_own_server_is_not_a_refusal() {
    let scene = Scene::new("");
    let code = "own = socket.create_server(('127.0.0.1', 8080))\n\
                socket.create_connection(('127.0.0.1', 8080))";
    let script = format!("get localhost:8080; get localhost:9; {}", scene.python(code));
    scene.fail(&script).says("localhost:8080 -> exit 7").never_says("was refused");
}

#[test]
fn other_ports_and_public_addresses_are_refused_by_name() {
    let scene = Scene::new("");
    scene
        .fail("get www.public.test:8080")
        .says("www.public.test:8080 -> exit 7")
        .says(&allow("www.public.test:8080", "services"));
    scene.fail("get 11.0.0.1").says("11.0.0.1 -> exit 7").says(&allow("11.0.0.1:80", "services"));
    scene.assert_never_saw("connect");
}

#[test]
fn a_name_that_changes_its_address_never_leads_to_an_unchecked_one() {
    let scene = Scene::new("");
    scene.run("for _ in 1 2 3; do get rebinding.test; done").says("rebinding.test -> exit");
    scene.assert_never_saw("connect 169.254");
}

#[test]
fn a_host_outside_the_list_is_neither_reached_nor_looked_up() {
    let scene = Scene::new("sandbox: {hosts: ['*.Public.test']}");
    scene
        .fail("get www.public.test; get other.test")
        .says("www.public.test -> reached")
        .says("other.test -> exit 7")
        .says(&allow("other.test", "hosts"))
        .never_says("A lookup of");
    scene.assert_never_saw("other.test");
}

#[test]
fn an_agent_whose_repository_has_gone_reaches_no_more_hosts_than_before() {
    let scene = Scene::new("sandbox: {hosts: []}");
    scene.world().set_env("GITHUB_REPOSITORY", "shop/till");
    let spawn = scene.command("get other.test").args(["--slug", "a", "--on-idle", "sleep"]);
    spawn.exits(0).says("other.test -> exit");
    scene.till.sh("mv .git ../moved.git").exits(0);
    let again = scene.till.queue_add().args(["--slug", "a", "--prompt", "again", "--wait"]);
    scene.internet.enter(again).exits(0).says("other.test -> exit");
    scene.assert_never_saw("other.test");
}

#[test]
fn services_appear_under_their_own_name_and_on_their_own_port_only() {
    let scene = Scene::new("sandbox: {hosts: [], services: ['localhost:5432', 'db:5432']}");
    let script = "for to in localhost:5432 [::1]:5432 10.0.0.1:5432 db:5432 10.0.0.1:8080 \
                  intranet.test:443 db:80; do get $to; done";
    scene
        .command(&format!("set -f; {script}"))
        .input("services", "10.0.0.1:8080\n# A comment\nintranet.test:443")
        .exits(0)
        .says("localhost:5432 -> reached 127.0.0.1:5432")
        .says("[::1]:5432 -> reached 127.0.0.1:5432")
        .says("db:5432 -> reached 10.0.0.1:5432")
        .says("10.0.0.1:8080 -> reached 10.0.0.1:8080")
        .says("intranet.test:443 -> reached 10.0.0.1:443")
        .says("db:80 -> exit")
        .says("10.0.0.1:5432 -> exit");
}

#[test]
fn a_bad_host_or_service_is_an_error_that_shows_the_right_form() {
    let verify = |policy: &str| {
        let till = till(policy);
        till.discount();
        till.verify().flag("agent", "none")
    };
    let services = |count| (1..=count).map(|port| format!("db:{port}")).collect::<Vec<_>>();
    verify("sandbox: {hosts: ['https://a.test']}").exits(2).says("`*.example.com`");
    verify("sandbox: {services: [db]}").exits(2).says("`db:5432`");
    verify("").flag("services", "db").exits(2).says("--services").says("`db:5432`");
    verify(&format!("sandbox: {{services: {:?}}}", services(33))).exits(2).says("more than 32");
    verify("").flag("services", services(33).join(",")).exits(2).says("more than 32");
    let checks = "checks: [{name: a, run: ./price 1}]";
    verify(&format!("{checks}\nsandbox: {{services: {:?}}}", services(32))).exits(0);
}

#[test]
fn the_preview_works_wherever_it_is() {
    let check = "{name: up, run: 'curl -sS $PREVIEW_URL', expect: [reached]}";
    let scene = Scene::new(&format!("sandbox: {{hosts: []}}\nchecks: [{check}]"));
    scene.till.discount();
    for host in ["localhost:8080", "127.0.0.1", "intranet.test:8080", "10.0.0.1", "other.test"] {
        let verify = scene.till.verify().flag("agent", "none");
        scene.internet.enter(verify.flag("preview-url", format!("http://{host}"))).exits(0);
    }
}

#[test]
fn a_mirrors_address_works_on_the_web_ports_and_by_name_only() {
    let scene = Scene::new("");
    scene.world().write("home/.npmrc", "registry=https://registry.test/\n");
    scene
        .run("get 10.0.0.2; get registry.test:443; get files.registry.test; get registry.test:8080; get db")
        .says("registry.test:443 -> reached 10.0.0.2:443")
        .says("files.registry.test -> reached 10.0.0.2:80")
        .says("registry.test:8080 -> exit 7")
        .says("10.0.0.2 -> exit 7")
        .says("db -> exit 7");
}

#[test]
fn mavens_mirror_that_leads_nowhere_does_not_open_the_machines_loopback() {
    let scene = Scene::new("");
    let mirror = "<id>blocker</id><mirrorOf>external:http:*</mirrorOf><url>http://0.0.0.0/</url>";
    let settings = format!("<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>");
    scene.world().write("home/.m2/settings.xml", settings);
    scene.run("get localhost").says("localhost -> exit 7");
}

#[test]
fn a_registry_that_cargo_has_used_works() {
    let scene = Scene::new("");
    scene.world().mkdir("home/.cargo/registry/index/registry.test-0123456789abcdef");
    scene.run("get files.registry.test:443").says("reached 10.0.0.2:443");
}

#[test]
fn the_services_input_reaches_checks_and_replays_and_keeps_the_policys_hash() {
    let scene =
        Scene::new("checks: [{name: db, run: './price 1 && curl -sS db:5432', expect: [reached]}]");
    scene.till.discount();
    let verify = || scene.internet.enter(scene.till.verify().flag("agent", "none"));
    verify().run().says("`db:5432`");
    let without = scene.till.record();
    verify().flag("services", "db:5432").exits(0);
    assert!(without["subject"]["policy"].is_string());
    assert_eq!(scene.till.record()["subject"]["policy"], without["subject"]["policy"]);
    let replay = scene.till.spawn().arg("replay").flag("record-file", scene.till.record_file());
    scene.internet.enter(replay.flag("services", "db:5432")).exits(0);
}

#[test]
fn the_tools_are_asked_for_their_registry_only_when_a_private_address_is_met() {
    let scene = Scene::new("");
    let asked = scene.world().path("asked");
    let npm = format!("echo \"$PWD\" >>{}; echo https://registry.test/", asked.display());
    scene.world().script("bin/npm", &npm);
    scene.run("get www.public.test").says("reached");
    assert!(!asked.exists());
    scene
        .run("get files.registry.test; get intranet.test")
        .says("files.registry.test -> reached")
        .says("intranet.test -> exit 7");
    assert_eq!(scene.world().read(asked), "/\n");
}

#[test]
fn the_repository_cannot_name_a_registry() {
    let scene = Scene::new("");
    scene.till.write(".npmrc", "registry=http://intranet.test/\n").commit("Name a registry");
    scene.run("get intranet.test").says("intranet.test -> exit 7");
}

#[test]
fn connections_go_through_the_machines_proxy_to_the_address_that_was_checked() {
    let scene = Scene::new("");
    scene.world().set_env("https_proxy", PROXY).set_env("http_proxy", PROXY);
    // A tool may ignore the proxy, send it requests, or ask it for tunnels.
    let script = "get --noproxy '*' www.public.test:443; get www.public.test; get -p other.test
        get intranet.test; get -p 169.254.7.7; get -p localhost:5432; get missing.test; env | rev";
    scene
        .run(script)
        .says("www.public.test:443 -> reached")
        .says("www.public.test -> reached")
        .says("other.test -> reached")
        .never_says("nig0l");
    let log = scene.internet.log();
    let through: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("proxy ")).collect();
    assert_eq!(through, ["CONNECT 11.0.0.1:443", "CONNECT 11.0.0.1:80", "CONNECT 11.0.0.1:80"]);
}

#[test]
fn a_proxy_that_goes_by_name_works_and_cannot_show_the_run_its_login() {
    let scene = Scene::new("");
    scene.world().set_env("https_proxy", STRICT_PROXY).set_env("http_proxy", STRICT_PROXY);
    let script = "get --noproxy '*' other.test:443; get --noproxy '*' other.test
        seq 100000 >body; sum=$(sha256sum <body | cut -c-64)
        [[ $(curl -s --data-binary @body other.test/sum) == $sum ]] && echo whole
        [[ $(curl -s -H Expect: -T - other.test/sum <body) == $sum ]] && echo chunked
        get -w %{http_code} other.test/error; get -X TRACE other.test/trace";
    scene
        .run(script)
        .says("other.test:443 -> reached")
        .says("other.test -> reached")
        .says("whole\nchunked")
        .says("other.test/error -> 503")
        .says("other.test/trace -> exit");
}

#[test]
fn a_machine_that_resolves_no_public_name_leaves_that_to_its_proxy() {
    let scene = Scene::new("");
    scene.internet.hide_public_names();
    scene.world().set_env("https_proxy", PROXY);
    scene
        .run("get other.test:443; get intranet.test:443")
        .says("other.test:443 -> reached")
        .says("intranet.test:443 -> exit 7");
}

#[test]
fn a_proxy_that_cannot_be_used_is_named() {
    let scene = Scene::new("");
    for (proxy, problem) in [
        ("http://proxy.corp.test:3128", "answered 407"),
        ("http://proxy.corp.test:9", "could not be reached"),
        ("socks5://proxy.corp.test:3128", "is not an `http://` proxy"),
    ] {
        scene.world().set_env("https_proxy", proxy);
        scene.fail("get other.test:443").says(&format!("the machine's proxy {problem}"));
    }
    scene.assert_never_saw("connect");
}

#[test]
fn large_transfers_arrive_whole_in_both_directions() {
    let scene = Scene::new("");
    let script = "curl -s other.test/download/40 | tee body | sha256sum | cut -c-64
        curl -s -H Expect: --data-binary @body other.test/sum";
    let by_hand = scene.internet.enter(scene.world().sh(script)).exits(0).stdout;
    assert_eq!(by_hand.len(), 129);
    scene.run(script).says(&by_hand);
}

#[test]
fn a_download_that_nobody_reads_holds_up_no_other_and_loses_nothing() {
    let scene = Scene::new("");
    let code = r#"
def download():
    connection = socket.create_connection(("other.test", 80))
    connection.sendall(b"GET /download/20 HTTP/1.0\r\n\r\n")
    connection.shutdown(socket.SHUT_WR)
    return connection.makefile("rb")
whole = b"HTTP/1.0 200 OK\r\n\r\n" + bytes(range(250)) * 80000
abandoned, *downloads = [download() for _ in range(6)]
abandoned.read(1)
abandoned.close()
print(sum(each.read() == whole for each in reversed(downloads)), "whole")"#;
    scene.run(&scene.python(code)).says("5 whole");
}

#[test]
fn a_run_has_512_connections_at_once() {
    let scene = Scene::new("");
    let code = r#"
address = socket.gethostbyname("other.test")
held = [socket.create_connection((address, 80)) for _ in range(512)]
try:
    socket.create_connection((address, 80)).recv(1)
except ConnectionResetError:
    print("one more is reset")
for connection in held:
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
print(sum(b"reached" in connection.makefile("rb").read() for connection in held), "answered")"#;
    scene
        .fail(&scene.python(code))
        .says("one more is reset")
        .says("512 answered")
        .says("a run may have 512 outside connections");
}

#[test]
fn a_run_looks_up_4096_names() {
    let scene = Scene::new("sandbox: {hosts: []}");
    let code = r#"
print(len({socket.gethostbyname(f"n{number}.test") for number in range(4096)}), "addresses")
socket.gethostbyname("one-more.test")"#;
    scene.fail(&scene.python(code)).says("4096 addresses").says("a run may look up 4096 names");
}
