//! What the launcher adds.

use std::fs;

use testkit::tools;

use crate::meter::{Side, measure};
use crate::release::{Release, step};
use crate::table::{self, Goal};

const SIDES: &[Side] = &[Side::Baseline, Side::Action];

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
}
