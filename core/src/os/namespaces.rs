//! Why a machine may refuse the namespaces that a run needs, and the fix for each reason.

use std::fs;
use std::path::Path;

use crate::{Cause, Error};

/// Each kernel setting that can forbid them: its name, its value if it does, and one that does not.
const SETTINGS: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];
const CONTAINER_MARKS: [&str; 2] = ["/.dockerenv", "/run/.containerenv"];
const FILES_MODE: &str = "use `--sandbox files` (the input `sandbox: files`), which needs none";

/// The error for a run that could not be isolated, with the fix for this machine. `failure` says
/// which step failed.
pub fn unavailable(failure: &str) -> Error {
    let setting = |name: &str| fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")));
    let in_container = CONTAINER_MARKS.iter().any(|mark| Path::new(mark).exists());
    Error::new(
        Cause::Sandbox,
        format!("a run cannot have namespaces of its own here: {failure}"),
        fix(failure, in_container, |name| setting(name).ok()),
    )
}

fn fix(failure: &str, in_container: bool, setting: impl Fn(&str) -> Option<String>) -> String {
    let forbidding = SETTINGS
        .iter()
        .find(|(name, forbids, _)| setting(name).is_some_and(|value| value.trim() == *forbids));
    match forbidding {
        _ if in_container => format!("this is a container, so {FILES_MODE}"),
        Some((name, _, allows)) => format!("run `sudo sysctl -w {name}={allows}`, or {FILES_MODE}"),
        None if failure.contains("overlay that writes") => {
            format!("set XDG_CACHE_HOME to a folder on a local disk, or {FILES_MODE}")
        }
        None => format!("use Linux 6.1 or later with user namespaces allowed, or {FILES_MODE}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fix_names_the_setting_that_forbids_namespaces() {
        for (name, forbids, allows) in super::SETTINGS {
            let setting = |asked: &str| (asked == name).then(|| format!("{forbids}\n"));
            let command = format!("sudo sysctl -w {name}={allows}");
            assert!(super::fix("", false, setting).contains(&command));
            let in_container = super::fix("", true, setting);
            assert!(in_container.contains("--sandbox files") && !in_container.contains("sudo"));
        }
    }
}
