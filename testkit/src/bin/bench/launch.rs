//! What the launcher adds, and what it has to download.

use std::fs;

use testkit::{bin_dir, tools};

use crate::meter::{Side, measure};
use crate::release::{Release, step};
use crate::table::{self, Goal};

const SIDES: &[Side] = &[Side::Baseline, Side::Action];
const MAX_GZIPPED_MB: f64 = 6.0;

pub fn rows(release: &Release) {
    let world = release.world();
    // The slowest to launch: its worker's binary is checked too.
    let version = |side| step(&world, side, "queue-add --version");
    let times = measure(&world, SIDES, |side, meter| {
        meter.run(version(side)).exits(0).says("proofrun-queue-add");
    });
    table::timed("Cached launch, beside the bare binary", Goal::Extra(20.0), &times);

    let times = measure(&world, SIDES, |side, meter| {
        let cache = world.mkdir(world.fresh_path("cache"));
        let command = match side {
            Side::Baseline => {
                let curl = world.command(tools::path("curl"));
                curl.args(["-fsSO", &release.archive_url()]).cwd(&cache)
            }
            _ => version(side).env("XDG_CACHE_HOME", &cache),
        };
        meter.run(command).exits(0);
        assert_eq!(fs::read_dir(&cache).unwrap().count(), 1);
        fs::remove_dir_all(cache).unwrap();
    });
    table::timed("Cold launch, beside the bare download", Goal::Extra(300.0), &times);

    for name in ["spawn", "queue-add", "kill", "verdict-gate"] {
        let gzip =
            world.sh(&format!("gzip --no-name <proofrun-{name} | wc -c")).cwd(bin_dir()).exits(0);
        let mb = gzip.stdout.trim().parse::<f64>().unwrap() / 1e6;
        let (cells, goal) = (["", &format!("{mb:.2} MB"), ""].map(str::to_owned), MAX_GZIPPED_MB);
        table::row(
            &format!("Gzipped: `proofrun-{name}`"),
            cells,
            "",
            &format!("{goal} MB"),
            mb <= goal,
        );
    }
}
