//! Starting on a machine with large toolchains that the project does not use, as a hosted runner has.

use std::fs;
use std::path::Path;

use testkit::till::Till;
use testkit::{Cmd, World};

use crate::meter::{BESIDE, Side, measure};
use crate::release::{self, Release};
use crate::table::{self, Goal, thousands};
use crate::timeline::{self, TIMED_SETUP, Timeline, stamped};

/// Each is laid out as the hosted image has it, and holds an equal share of the folders.
const UNUSED: [&str; 4] = [
    "toolcache/CodeQL/2.20.0/x64/codeql/qlpacks",
    "toolcache/Python/3.9.0/x64/lib/site-packages",
    "local/lib/android/sdk/ndk/27.0/toolchains/llvm",
    "local/share/powershell/Modules/Az",
];
const FOLDERS: usize = 200_000;
const FOLDERS_IN_EACH: usize = 50;

/// Puts `$1` in the place of `/usr/local`, and runs the rest as an ordinary user.
const ENTER: &str = r#"mount --no-mtab --bind "$1/local" /usr/local; shift
exec setpriv --reuid=1001 --regid=1001 --clear-groups "$@""#;

pub fn rows(_: &Release) {
    let step = format!(
        "Until the first command, with {} folders of unused toolchains and without",
        thousands(FOLDERS)
    );
    if !rustix::process::geteuid().is_root() {
        let why = format!("{step}: only root can make another user's folders");
        return table::row(&why, Default::default(), "", "", false);
    }
    let world = World::new();
    let till =
        Till::new(&world, &format!("setup: {TIMED_SETUP}\nchecks: [{{name: a, run: ./price 1}}]"));
    till.discount();
    world.sh("chown -Rh 1001:1001 .").exits(0);
    let (bare, full) = (world.path("bare"), world.path("full"));
    lay_out(&bare, 0);
    lay_out(&full, FOLDERS);
    world.sh("chmod -R a+rwX bare full").exits(0);
    let times = measure(&world, BESIDE, |side, meter| {
        let machine = if side == Side::Baseline { &bare } else { &full };
        let started = timeline::now();
        let run = meter.run(stamped(verify_on(&till, machine))).exits(0);
        meter.elapsed = Timeline::of(&run).setups()[0] - started;
        release::wait_for_cleanup(&world);
    });
    table::timed(&step, Goal::Extra(200.0), &times);
}

fn lay_out(machine: &Path, folders: usize) {
    for folder in ["local/bin", "local/lib/android/sdk", "toolcache/Python/3.9.0/x64/bin"] {
        fs::create_dir_all(machine.join(folder)).unwrap();
    }
    for toolchain in UNUSED {
        for number in 0..folders / UNUSED.len() {
            let folder = format!("{toolchain}/{}/{number}", number / FOLDERS_IN_EACH);
            fs::create_dir_all(machine.join(folder)).unwrap();
        }
    }
}

fn verify_on(till: &Till, machine: &Path) -> Cmd {
    let world = till.world();
    let spawn = till.spawn().args(["--agent", "none", "--base", "main"]);
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", world.path("bin").display());
    let enter = ["--mount", "bash", "-ec", ENTER, "-", machine.to_str().unwrap()];
    spawn
        .env("PATH", path)
        .env("RUNNER_TOOL_CACHE", machine.join("toolcache"))
        .env("ANDROID_HOME", "/usr/local/lib/android/sdk")
        .under("unshare".into(), enter)
}
