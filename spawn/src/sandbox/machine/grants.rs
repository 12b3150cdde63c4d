//! Which of this machine's files commands may read and write.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proofrun_core::Result;
use proofrun_core::model::policy::Sandbox;
use proofrun_core::os::{env, places};

use crate::sandbox::process::Grants;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /opt /proc /sys
    /snap /nix/store /home/linuxbrew /var/lib/dpkg /var/cache/fontconfig";
const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh
    /etc/ssl/private /etc/environment /etc/kubernetes /etc/rancher /etc/docker /etc/apt/auth.conf.d";
/// The two sockets matter from Linux 7.1, which can refuse a connection.
const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx
    /dev/pts /dev/shm /var/run/docker.sock /var/run/postgresql";
/// Where installers keep what they link into a folder on `PATH`.
const UNDER_HOME: &str = ".local/lib .local/pipx .local/share/pipx .local/share/uv/python
    .local/share/uv/tools .local/share/pnpm .local/share/fnm .sdkman/candidates .ghcup .dotnet";
/// Often links, on `PATH`, into an installation elsewhere.
const TOOLS: [&str; 9] =
    ["python3", "python", "node", "npm", "go", "cargo", "java", "ruby", "psql"];

pub fn for_toolchains(
    repository: &[PathBuf],
    variables: &BTreeMap<String, String>,
    named_by_settings: &BTreeSet<PathBuf>,
    policy: &Sandbox,
) -> Result<Grants> {
    let home = places::home().unwrap_or_default();
    let mut wanted: Vec<_> = paths(SYSTEM).chain(paths(UNDER_HOME).map(|p| home.join(p))).collect();
    wanted.extend(env("RUNNER_TOOL_CACHE").map(PathBuf::from));
    wanted.extend(named_by_settings.iter().cloned());
    for (name, value) in variables.iter().filter(|(name, _)| !policy.env.contains(name)) {
        for path in value.split(':').filter(|path| path.starts_with('/')).map(Path::new) {
            wanted.push(path.to_owned());
            if name == "PATH" {
                let targets = TOOLS.iter().filter_map(|tool| path.join(tool).canonicalize().ok());
                let folders = targets.filter_map(|tool| Some(tool.parent()?.to_owned()));
                wanted.extend(folders.chain([path.to_owned()]).map(|bin| installation(bin, &home)));
            }
        }
    }

    let (repository, hidden) = (real(repository.to_vec()), real(hidden(repository, &home)?));
    let mut read = Vec::new();
    for path in real(wanted) {
        if path.parent().is_some() && !repository.iter().any(|folder| path.starts_with(folder)) {
            allow_around(path, &hidden, &mut read);
        }
    }
    let named = |path: &String| path.strip_prefix("~/").map_or(path.into(), |rest| home.join(rest));
    read.extend(policy.read.iter().map(named));
    let write = paths(DEVICES).chain(policy.write.iter().map(named)).collect();
    Ok(Grants { list: vec!["/etc".into()], read, write })
}

/// What stays unreadable even inside a folder such as `/opt`.
fn hidden(repository: &[PathBuf], home: &Path) -> Result<Vec<PathBuf>> {
    let mut hidden: Vec<_> = paths(SYSTEM_SECRETS).chain(repository.iter().cloned()).collect();
    hidden.extend([home.to_owned(), std::env::temp_dir(), places::state()?, places::cache()?]);
    let named =
        ["RUNNER_TEMP", "RUNNER_WORKSPACE", "CARGO_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"];
    hidden.extend(named.into_iter().filter_map(env).map(PathBuf::from));
    if let Some(temp) = env("RUNNER_TEMP").map(PathBuf::from) {
        hidden.extend(
            temp.ancestors().find(|folder| folder.join(".runner").exists()).map(Into::into),
        );
    }
    Ok(hidden)
}

/// The folder above `bin` if that is a toolchain's own, and not someone's home or project.
fn installation(bin: PathBuf, home: &Path) -> PathBuf {
    let is_toolchain = |prefix: &Path| {
        ["lib", "libexec", "pkg"].iter().any(|part| prefix.join(part).is_dir())
            && ![".git", ".env"].iter().any(|part| prefix.join(part).exists())
            && ![home, &home.join(".local")].contains(&prefix)
    };
    // A version manager's, such as pyenv's, is often a git clone.
    let is_manager = bin.ends_with("shims");
    bin.parent()
        .filter(|prefix| is_manager || is_toolchain(prefix))
        .map(Path::to_owned)
        .unwrap_or(bin)
}

/// Landlock has no rule that denies, so a folder that holds a hidden path is allowed piece by piece.
fn allow_around(path: PathBuf, hidden: &BTreeSet<PathBuf>, allowed: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|secret| secret.starts_with(&path)) {
        allowed.push(path);
    } else if !hidden.contains(&path) {
        let entries = fs::read_dir(&path).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        {
            allow_around(entry.path(), hidden, allowed);
        }
    }
}

fn paths(list: &str) -> impl Iterator<Item = PathBuf> {
    list.split_whitespace().map(PathBuf::from)
}

/// Those that exist, with links resolved.
fn real(paths: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let paths: BTreeSet<_> = paths.into_iter().collect();
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}
