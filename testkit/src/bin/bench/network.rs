//! Downloads in a run, beside the same downloads by hand.

use testkit::internet::Internet;
use testkit::till::Till;

use crate::meter::{Side, measure};
use crate::release::Release;
use crate::table;

const MIN_SHARE: f64 = 0.9;
const MAX_MB: f64 = 20.0;

pub fn rows(release: &Release) {
    let till = Till::new(&release.world(), "");
    let internet = Internet::start(till.world());
    for (server, path) in
        [("at 1 Gbit/s", "125/125"), ("at 5 Gbit/s", "625/625"), ("with no limit", "2000")]
    {
        // curl times the download, so starting the run does not count.
        let curl =
            format!("curl -fsS -o /dev/null -w '%{{speed_download}}' other.test/download/{path}");
        let mut rates = [Vec::new(), Vec::new()];
        let measures = measure(till.world(), &[Side::Baseline, Side::Binary], |side, meter| {
            let in_run = ["--agent", "command", "--prompt", "go", "--agent-command", &curl];
            let command = match side {
                Side::Baseline => till.sh(&curl),
                _ => till.spawn().args(in_run),
            };
            let bytes: f64 =
                meter.run(internet.enter(command)).exits(0).stdout.trim().parse().unwrap();
            rates[usize::from(side != Side::Baseline)].push(bytes / 1e6);
        });
        let [direct, relayed] = rates.map(|mut rates| {
            // The first round only weighs.
            rates.remove(0);
            rates.sort_by(f64::total_cmp);
            rates[rates.len() / 2]
        });
        let (share, mb) = (relayed / direct, measures[1].peak_kb as f64 * 1024.0 / 1e6);
        let ours = format!("{relayed:.0} MB/s ({:.0}%)", share * 100.0);
        table::row(
            &format!("A download through the relay, from a server {server}"),
            [format!("{direct:.0} MB/s"), ours, String::new()],
            &format!("{mb:.1}"),
            &format!("{:.0}%, {MAX_MB} MB", MIN_SHARE * 100.0),
            share >= MIN_SHARE && mb <= MAX_MB,
        );
    }
}
