//! Downloads in a run, beside the same downloads by hand.

use testkit::World;
use testkit::internet::Internet;
use testkit::till::Till;

use crate::meter::{BESIDE, Side, measure};
use crate::release::Release;
use crate::table::{self, Goal};

const MIN_SHARE: f64 = 0.9;
const MAX_MB: f64 = 20.0;
/// Opens every connection before it uses any.
const MANY: &str = r#"python3 - <<'END'
import socket
address = socket.gethostbyname("other.test")
held = [socket.create_connection((address, 80)) for _ in range(500)]
for connection in held:
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
print(all(b"reached" in connection.makefile("rb").read() for connection in held))
END"#;

pub fn rows(_: &Release) {
    let till = Till::new(&World::new(), "");
    let internet = Internet::start(till.world());
    let command = |side, script: &str| {
        let in_run = ["--agent", "command", "--prompt", "go", "--agent-command", script];
        internet.enter(match side {
            Side::Baseline => till.sh(script),
            _ => till.spawn().args(in_run),
        })
    };
    for (server, path) in
        [("at 1 Gbit/s", "125/125"), ("at 5 Gbit/s", "625/625"), ("with no limit", "2000")]
    {
        // curl times the download, so starting the run does not count.
        let curl =
            format!("curl -fsS -o /dev/null -w '%{{speed_download}}' other.test/download/{path}");
        let mut rates = [Vec::new(), Vec::new()];
        let measures = measure(till.world(), BESIDE, |side, meter| {
            let bytes: f64 =
                meter.run(command(side, &curl)).exits(0).stdout.trim().parse().unwrap();
            rates[usize::from(side != Side::Baseline)].push(bytes / 1e6);
        });
        let [direct, relayed] = rates.map(|mut rates| {
            // The first round only weighs.
            rates.remove(0);
            rates.sort_by(f64::total_cmp);
            rates[rates.len() / 2]
        });
        let (share, mb) = (relayed / direct, table::megabytes(measures[1].peak_kb.unwrap()));
        let ours = format!("{relayed:.0} MB/s ({:.0}%)", share * 100.0);
        table::row(
            &format!("A download through the relay, from a server {server}"),
            [format!("{direct:.0} MB/s"), ours, String::new()],
            &format!("{mb:.1}"),
            &format!("{:.0}%, {MAX_MB} MB", MIN_SHARE * 100.0),
            share >= MIN_SHARE && mb <= MAX_MB,
        );
    }
    let measures = measure(till.world(), BESIDE, |side, meter| {
        meter.run(command(side, MANY)).exits(0).says("True");
    });
    table::timed_within("A run with 500 connections at once", Goal::None, Some(MAX_MB), &measures);
}
