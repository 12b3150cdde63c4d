//! Downloading a pinned package from the machine's npm registry.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use proofrun_core::http::Http;
use proofrun_core::os::env;
use proofrun_core::{Cause, Error, OrFail, Result};
use sha2::{Digest, Sha512};

const MAX_DOWNLOAD: u64 = 1024 * 1024 * 1024;
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(600);

pub type Tarball = tar::Archive<GzDecoder<File>>;

/// The registry's address. `path` is the `PATH` on which to look for npm.
pub fn registry(path: &str) -> Option<String> {
    let from_npm = || {
        let mut npm = Command::new("npm");
        npm.args(["config", "get", "registry"]).env("PATH", path).current_dir("/");
        let output = npm.stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    env("NPM_CONFIG_REGISTRY").or_else(|| env("npm_config_registry")).or_else(from_npm)
}

/// The tarball at `name` under the registry, kept in a nameless file in `folder`. It is checked
/// whole against `sha512`, which is npm's `dist.integrity`, before any of it is read.
pub fn download(registry: &str, name: &str, sha512: &str, folder: &Path) -> Result<Tarball> {
    let url = format!("{}/{name}", registry.trim_end_matches('/'));
    let mut body = Http::default().download(&url, DOWNLOAD_LIMIT)?.take(MAX_DOWNLOAD);
    let mut save = || -> io::Result<_> {
        let mut file = tempfile::tempfile_in(folder)?;
        let mut hash = Sha512::new();
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = body.read(&mut buffer)? {
            hash.update(&buffer[..length]);
            file.write_all(&buffer[..length])?;
        }
        file.rewind().map(|()| (file, STANDARD.encode(hash.finalize())))
    };
    let (file, hash) = save().or_fail(format_args!("download {name}"))?;
    if hash == sha512 {
        return Ok(tar::Archive::new(GzDecoder::new(file)));
    }
    Err(Error::new(
        Cause::Network,
        format!("{name} does not have its pinned checksum, so it was not installed"),
        "run this again; if it persists, the registry or a proxy is altering the file",
    ))
}
