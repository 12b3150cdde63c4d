//! Finding an agent CLI, or installing the pinned one from the machine's npm registry.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proofrun_core::cli::log;
use proofrun_core::os::{files, places};
use proofrun_core::{Cause, Error, OrFail, Result};

use crate::npm::{self, Tarball};
use crate::sandbox::trusted_path;

const ON_ARM: bool = cfg!(target_arch = "aarch64");

pub struct Pin {
    program: &'static str,
    version: &'static str,
    /// Under the registry, with `{version}` and `{cpu}` to fill in.
    tarball: &'static str,
    /// The one file that is needed from it, with `{arch}` to fill in.
    file: &'static str,
    /// npm's `dist.integrity`, for x86_64 and for aarch64.
    sha512: [&'static str; 2],
}

pub const CLAUDE: Pin = Pin {
    program: "claude",
    version: "2.1.358",
    tarball: "@anthropic-ai/claude-code-linux-{cpu}/-/claude-code-linux-{cpu}-{version}.tgz",
    file: "package/claude",
    sha512: [
        "hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==",
        "Ygp6cwBQruDgABJMGuNqU9vzBke06TY2XnS6TWr+7LgQfiKSBwqrrTFmKCICdVQRZIw1+Z8OToxAMqvUq+caEg==",
    ],
};

pub const CODEX: Pin = Pin {
    program: "codex",
    version: "0.177.4",
    tarball: "@openai/codex/-/codex-{version}-linux-{cpu}.tgz",
    file: "package/vendor/{arch}-unknown-linux-musl/bin/codex",
    sha512: [
        "DRvCCqRt4krDATyxcEYVHHniCshGkSlDOAyZXp0APe1y9F3ZFlDnNKZSnGVtQVUPhjR/h5t4GeT8jCp/kUnfFw==",
        "vjnkpPe0ZsQRgJSin3gjQ7pxkwXwjNKl6JCVna1aATurelz76ezktRGvjhkZY+T8GK/bGsjFiBgVAtOXt1nM1Q==",
    ],
};

impl Pin {
    pub fn find_or_install(&self, repository: &[PathBuf]) -> Result<PathBuf> {
        let path = trusted_path(repository);
        let folder =
            places::cache()?.join("cli").join(format!("{}-{}", self.program, self.version));
        let mut candidates =
            std::env::split_paths(&path).chain([folder.clone()]).map(|it| it.join(self.program));
        if let Some(found) = candidates.find(|program| files::is_executable(program)) {
            return Ok(found);
        }
        log::say(&format!("Installing {} {}.", self.program, self.version));
        files::make_private(&folder)?;
        let registry = npm::registry(&path).ok_or_else(|| self.no_registry())?;
        let name = self
            .tarball
            .replace("{version}", self.version)
            .replace("{cpu}", if ON_ARM { "arm64" } else { "x64" });
        let tarball = npm::download(&registry, &name, self.sha512[usize::from(ON_ARM)], &folder)?;
        self.unpack(tarball, &folder).or_fail(format_args!("unpack {}", self.program))
    }

    fn no_registry(&self) -> Error {
        Error::new(
            Cause::Agent,
            format!(
                "`{}` is not on PATH, and there is no npm to say where to get it",
                self.program
            ),
            "install it, or set NPM_CONFIG_REGISTRY to an npm registry's address",
        )
    }

    fn unpack(&self, mut tarball: Tarball, folder: &Path) -> io::Result<PathBuf> {
        let wanted = self.file.replace("{arch}", std::env::consts::ARCH);
        let mut entries = tarball.entries()?.map_while(Result::ok);
        let mut entry = entries
            .find(|entry| *entry.path_bytes() == *wanted.as_bytes())
            .ok_or(io::ErrorKind::NotFound)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        io::copy(&mut entry, &mut file)?;
        file.as_file().set_permissions(PermissionsExt::from_mode(0o755))?;
        let program = folder.join(self.program);
        file.persist(&program)?;
        Ok(program)
    }
}
