//! A run's network behaves as the machine's does. Where it cannot, nobody is blamed.

use testkit::internet::{PROXY, STRICT_PROXY};
use testkit::{Run, tools};

use crate::network::{Scene, allow};
use crate::till;

/// `ask(NAME, TYPE)` is the reply to a DNS query, and `send(HOST, PORT)` sends a datagram and waits
/// for its error.
const HELPERS: &str = r#"
import contextlib, ipaddress
def ask(name, kind):
    labels = b"".join(bytes([len(it)]) + it.encode() for it in name.split("."))
    query = socket.socket(type=socket.SOCK_DGRAM)
    query.connect((open("/etc/resolv.conf").read().split()[1], 53))
    query.send(bytes([0, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0]) + labels + bytes([0, 0, kind, 0, 1]))
    return query.recv(2000)
def send(host, port, family=socket.AF_INET):
    datagram = socket.socket(family, socket.SOCK_DGRAM)
    datagram.connect((host, port))
    datagram.send(b"hello")
    with contextlib.suppress(ConnectionRefusedError):
        datagram.recv(1)
"#;

/// Refuses reserved addresses, as an app that fetches its users' links does.
const CAREFUL_FETCH: &str = r#"
import ipaddress, sys
address = socket.gethostbyname("other.test")
if not ipaddress.ip_address(address).is_global:
    sys.exit("a reserved address")
connection = socket.create_connection((address, 80))
connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
print(connection.makefile().read())"#;

fn python(scene: &Scene, code: &str) -> String {
    scene.python(&format!("{HELPERS}{code}"))
}

/// Verifies a change that runs `script` and then fails a check, which passes on the base.
fn verify_failure_after(scene: &Scene, script: &str) -> Run {
    scene.till.write("job", format!("{script}\nexit 1\n")).commit("Use the network");
    scene.internet.enter(scene.till.verify().flag("agent", "none")).run()
}

fn scene_with_a_check(sandbox: &str) -> Scene {
    let scene = Scene::new(&format!("sandbox: {sandbox}\nchecks: [{{name: job, run: bash job}}]"));
    scene.till.checkout("main").write("job", "true\n").commit("Add the job");
    scene.till.branch("network");
    scene
}

#[test]
fn a_name_has_the_addresses_that_it_has_on_the_machine() {
    let scene = Scene::new("");
    let code = r#"
for name in ("other.test", "both.test", "half-down.test", "intranet.test", "db"):
    print(name, sorted({it[4][0] for it in socket.getaddrinfo(name, 80)}))"#;
    let by_hand = scene.internet.enter(scene.world().sh(&scene.python(code))).exits(0);
    let by_hand = by_hand.says("both.test ['11.0.0.1', '2600::1']").stdout;
    scene.run(&scene.python(code)).says(by_hand.trim());
    scene.run(&scene.python(CAREFUL_FETCH)).says("reached 11.0.0.1:80");
    scene.run("get half-down.test").says("reached 11.0.0.1:80");
}

#[test]
fn names_that_share_an_address_open_only_what_one_of_them_is_allowed() {
    let scene = Scene::new("sandbox: {hosts: [intranet.test, other.test], services: ['db:5432']}");
    let script = "get db:5432; get intranet.test; get intranet.test:8080; get db:443
        get other.test; get other.test:5432; get www.public.test";
    scene.fail(script).says(&allow("www.public.test", "hosts"));
    let log = scene.internet.log();
    let connections: Vec<_> = log.lines().filter_map(|it| it.strip_prefix("connect ")).collect();
    assert_eq!(connections, ["10.0.0.1:5432", "11.0.0.1:80"]);
}

#[test]
fn a_names_private_address_stays_closed_when_a_service_has_it_too() {
    let scene = Scene::new("sandbox: {services: ['db:5432']}");
    let script = "get db:5432; get mixed.test; get 10.0.0.1";
    scene.run(script).says("mixed.test -> reached 11.0.0.1:80").says("10.0.0.1 -> exit");
    scene.assert_never_saw("connect 10.0.0.1:80");
}

#[test]
fn a_proxy_that_goes_by_name_is_given_the_allowed_name_that_the_client_means() {
    let scene = Scene::new("sandbox: {hosts: [other.test, www.public.test]}");
    scene.world().set_env("https_proxy", STRICT_PROXY).set_env("http_proxy", STRICT_PROXY);
    let code = r#"
import ssl
address = socket.gethostbyname("other.test")
assert socket.gethostbyname("www.public.test") == address
for name in (b"other.test", b"example.com"):
    plain = socket.create_connection((address, 80))
    plain.sendall(b"GET / HTTP/1.1\r\nHost: " + name + b"\r\n\r\n")
    plain.makefile().read()
hello, secure = ssl.MemoryBIO(), socket.create_connection((address, 443))
with contextlib.suppress(ssl.SSLWantReadError):
    ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, False, "other.test").do_handshake()
secure.sendall(hello.read())
secure.shutdown(socket.SHUT_WR)
with contextlib.suppress(OSError):
    secure.recv(1)"#;
    scene.run(&python(&scene, code));
    let log = scene.internet.log();
    let by_name: Vec<_> =
        log.lines().filter(|it| it.starts_with("proxy") && it.contains(".test")).collect();
    let expected =
        ["GET http://other.test/", "GET http://www.public.test/", "CONNECT other.test:443"];
    assert_eq!(by_name, expected.map(|it| format!("proxy {it}")));
    scene.assert_never_saw("example.com/");
}

#[test]
fn a_run_has_ipv6_if_the_machine_does() {
    let scene = Scene::new("");
    let script = "get -6 both.test; get -6 link-local.test; get [2600::2]";
    scene.fail(script).says("both.test -> exit 7").never_says("was refused");
    scene.internet.add_ipv6();
    scene
        .fail(&format!("{script}; get ipv6.test:443; get -6 both.test:8080"))
        .says("both.test -> reached 2600::1:80")
        .says("ipv6.test:443 -> reached 2600::1:443")
        .says(&allow("both.test:8080", "services"))
        .says("A connection to [2600::2]:80 was refused");
    let datagram = python(&scene, "send('ipv6.test', 123, socket.AF_INET6)");
    scene.fail(&datagram).says("A packet for ipv6.test:123 was refused");
    scene.assert_never_saw("169.254");
}

#[test]
fn other_records_are_the_machines_for_names_that_are_allowed() {
    let scene = Scene::new("sandbox: {hosts: [other.test, '*.arpa']}");
    let script = python(&scene, "print(ask('other.test', 16))");
    scene.fail(&script).says("a text").never_says("was refused");
    let script = python(&scene, "ask('www.public.test', 16); ask('1.0.0.10.in-addr.arpa', 12)");
    scene
        .fail(&script)
        .says(&allow("www.public.test", "hosts"))
        .says("A lookup of 1.0.0.10.in-addr.arpa was refused");
    scene.assert_never_saw("www.public.test");
    scene.assert_never_saw("arpa");
}

#[test]
fn a_failure_after_a_difference_in_the_network_blames_nobody() {
    let ping = "ping = socket.socket(type=socket.SOCK_DGRAM, proto=socket.IPPROTO_ICMP)\n\
                ping.sendto(bytes([8] + [0] * 7), ('other.test', 0)); ping.recv(100)";
    let names = "[socket.gethostbyname(f'n{it}.test') for it in range(4097)]";
    for (sandbox, code, said) in [
        ("{}", "send('other.test', 123)", "A packet for other.test:123 was refused"),
        ("{}", "send('other.test', 443)", "A packet for other.test:443 was refused"),
        ("{}", ping, "A ping of other.test was answered by proofrun"),
        ("{}", "socket.create_connection(('down.test', 80))", "down.test:80 seemed to open"),
        (
            "{services: ['localhost:9']}",
            "socket.create_connection(('127.0.0.1', 9))",
            "localhost:9 seemed to open",
        ),
        ("{}", "ask('other.test', 252)", "A lookup of other.test was refused"),
        ("{hosts: []}", CAREFUL_FETCH, "A lookup of other.test was refused"),
        ("{hosts: []}", names, "a run may look up 4096 names"),
    ] {
        let scene = scene_with_a_check(sandbox);
        verify_failure_after(&scene, &python(&scene, code)).exits(2).says(said);
    }
}

#[test]
fn a_program_that_will_not_dial_a_stand_in_for_a_proxied_name_blames_nobody() {
    let scene = scene_with_a_check("{}");
    scene.internet.hide_public_names();
    scene.world().set_env("https_proxy", PROXY);
    let run = verify_failure_after(&scene, &scene.python(CAREFUL_FETCH));
    run.exits(2).says("A lookup of other.test gave a reserved address");
}

#[test]
fn what_clients_do_every_day_does_not_hide_a_real_failure() {
    let code = r#"
# QUIC falls back to TCP, and a browser asks for an HTTPS record.
send("both.test", 443)
ask("both.test", 65)
socket.create_connection(("both.test", 443))
# Some addresses of these hosts are private, down, or IPv6.
for name in ("mixed.test", "half-down.test", "both.test"):
    socket.create_connection((name, 80))
# A server finds its own address and name, and sends metrics that nobody collects.
probe = socket.socket(type=socket.SOCK_DGRAM)
probe.connect(("11.0.0.1", 53))
for own in (probe.getsockname()[0], "::", "0.0.0.0"):
    socket.getfqdn(own)
send("localhost", 8125)
ask("_grpc_config.localhost", 16)
with contextlib.suppress(socket.gaierror):
    socket.getaddrinfo("missing.test", 80)
print("all of that", "worked")"#;
    for has_ipv6 in [false, true] {
        let scene = scene_with_a_check("{}");
        if has_ipv6 {
            scene.internet.add_ipv6();
        }
        let run = verify_failure_after(&scene, &python(&scene, code));
        run.exits(1).says("all of that worked").says("regression");
    }
}

/// A tunnel's module puts an interface in each new namespace. Here strace stops proofrun in each one
/// that it makes, and a script adds the interfaces.
#[test]
fn a_run_starts_when_new_namespaces_already_have_interfaces() {
    let till = till("");
    let add_interfaces = r#"
        PATH=$PATH:/usr/sbin:/sbin
        while read -r pid event; do
            [[ $event == unshare* ]] && call=$event
            [[ $event == *'stopped by SIGSTOP'* ]] || continue
            if [[ $call == *CLONE_NEWNET* ]]; then
                nsenter --preserve-credentials --user --net --target $pid \
                    ip link add tunl0 type veth peer name gre0
            fi
            kill -CONT $pid
        done"#;
    let script = till.world().script("add-interfaces", add_interfaces);
    let output = format!("|bash {}", script.display());
    let stop = ["-f", "-e", "trace=unshare", "-e", "inject=unshare:signal=STOP", "-o", &output];
    let spawn = till.spawn().args(["--agent", "command", "--prompt", "go"]);
    let command = "getent hosts app.localhost; cat /sys/class/net/{tunl0,eth0}/ifindex | xargs";
    let run = spawn.flag("agent-command", command).under(tools::path("strace"), stop).exits(0);
    run.says("app.localhost").says("3 4");
}
