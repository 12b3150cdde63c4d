//! The one line that installs a release on a laptop.

use std::fs;

use crate::fixture::{Fixture, NAMES, VERSION, archive_name};

fn one_line(it: &Fixture) -> String {
    let url = it.url(&format!("upstream/proofrun/releases/download/v{VERSION}/install.sh"));
    format!("curl -fsSL {url} | bash")
}

#[test]
fn one_line_installs_all_four_programs() {
    let it = Fixture::packed();
    it.world.sh(&one_line(&it)).exits(0).says(".local/bin to PATH");
    for name in NAMES {
        let program = it.world.home().join(format!(".local/bin/proofrun-{name}"));
        it.world.command(program).exits(0).says(&format!("released {name}"));
    }

    it.world.sh(&format!("{} -s 'my tools'", one_line(&it))).exits(0);
    it.world.command(it.world.path("my tools/proofrun-kill")).exits(0);
}

#[test]
fn nothing_is_installed_from_a_damaged_archive_or_on_another_system() {
    let it = Fixture::packed();
    it.world.sh(&one_line(&it)).env("OSTYPE", "darwin24").exits(2).says("only on Linux");
    it.world.sh(&one_line(&it)).env("HOSTTYPE", "riscv64").exits(2).says("cargo install --git");
    fs::write(it.published.join(archive_name()), "damaged").unwrap();
    it.world.sh(&one_line(&it)).exits(2).says("does not have the checksum");
    assert!(!it.world.home().join(".local/bin").exists());
}

#[test]
fn an_installer_that_was_cut_short_does_nothing() {
    let it = Fixture::packed();
    let script = it.world.read(it.published.join("install.sh"));
    for missing in (2..40).chain([script.len() / 2]) {
        it.world.command("bash").stdin(&script[..script.len() - missing]).run();
    }
    assert_eq!(it.take_requests(), [""; 0]);
}
