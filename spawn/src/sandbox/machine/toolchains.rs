//! What each toolchain keeps where. Outside the system's own folders and those on `PATH`, a run
//! sees only what this table lists.

use std::path::{Path, PathBuf};

use proofrun_core::os::env;

/// One folder of a tool's. Only the listed parts are shown, since logins are often kept beside them.
pub struct Place {
    /// The variable that moves it, if there is one.
    pub variable: &'static str,
    /// Where it is otherwise, from `HOME`.
    pub default: &'static str,
    /// The parts that hold programs. `.` is all of it.
    pub programs: &'static str,
    /// The parts that hold downloads, which are of use only where they can be written to.
    pub stores: &'static str,
    /// The parts that one build may pass to the next whatever has changed, because the tool finds
    /// what is in them by its content or its published name.
    pub caches: &'static str,
    /// The parts that also get the project's own packages, and so pass on as the policy's `cache` does.
    pub outputs: &'static str,
}

const fn place(
    variable: &'static str,
    default: &'static str,
    programs: &'static str,
    stores: &'static str,
) -> Place {
    Place { variable, default, programs, stores, caches: "", outputs: "" }
}

/// pnpm uses its store only if it can make a hard link from the project into this folder.
pub const PNPM_HOME: Place = place("PNPM_HOME", ".local/share/pnpm", "", ".").with_caches("store");

pub const POETRY_CACHE: Place =
    place("POETRY_CACHE_DIR", ".cache/pypoetry", "", "artifacts cache virtualenvs")
        .with_caches("artifacts cache");

#[rustfmt::skip]
pub const PLACES: &[Place] = &[
    // Rust
    place("RUSTUP_HOME", ".rustup", ".", ""),
    place("CARGO_HOME", ".cargo", "", "bin registry git").with_caches("registry git"),
    // JavaScript
    place("NVM_DIR", ".nvm", ".", ""),
    place("VOLTA_HOME", ".volta", ".", ""),
    place("FNM_DIR", ".local/share/fnm", ".", ""),
    place("npm_config_cache", ".npm", "", "_cacache _npx").with_caches("_cacache"),
    place("COREPACK_HOME", ".cache/node/corepack", "", ".").with_caches("."),
    place("", ".cache/node-gyp", "", ".").with_caches("."),
    PNPM_HOME,
    place("", ".cache/pnpm", "", ".").with_caches("."),
    place("YARN_CACHE_FOLDER", ".cache/yarn", "", ".").with_caches("."),
    place("YARN_GLOBAL_FOLDER", ".yarn/berry", "", "cache metadata")
        .with_caches("cache metadata"),
    place("BUN_INSTALL", ".bun", "", "bin install").with_caches("install/cache"),
    place("DENO_DIR", ".cache/deno", "", ".").with_caches("."),
    // Python
    place("PYENV_ROOT", ".pyenv", ".", ""),
    place("", ".local/lib", ".", ""),
    place("PIP_CACHE_DIR", ".cache/pip", "", ".").with_caches("."),
    place("PIPX_HOME", ".local/share/pipx", "venvs shared", ""),
    place("", ".local/pipx", "venvs shared", ""),
    place("UV_CACHE_DIR", ".cache/uv", "", ".").with_caches("."),
    place("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ".", ""),
    place("UV_TOOL_DIR", ".local/share/uv/tools", ".", ""),
    place("POETRY_HOME", ".local/share/pypoetry", "venv", ""),
    POETRY_CACHE,
    // Go
    place("GOPATH", "go", "", "bin pkg").with_caches("pkg/mod pkg/sumdb"),
    place("GOMODCACHE", "go/pkg/mod", "", ".").with_caches("."),
    place("GOCACHE", ".cache/go-build", "", ".").with_caches("."),
    // Java
    place("SDKMAN_DIR", ".sdkman", "candidates", ""),
    place("", ".m2", "toolchains.xml", "repository wrapper")
        .with_caches("wrapper")
        .with_outputs("repository"),
    place("GRADLE_USER_HOME", ".gradle", "jdks", "caches/modules-2 wrapper")
        .with_caches("caches/modules-2 wrapper"),
    // Ruby
    place("RBENV_ROOT", ".rbenv", ".", ""),
    place("GEM_HOME", ".gem/ruby", "", "."),
    place("", ".local/share/gem/ruby", "", "."),
    // .NET
    place("", ".dotnet", "tools", "dotnet host packs sdk sdk-manifests shared templates"),
    place("NUGET_PACKAGES", ".nuget/packages", "", ".").with_outputs("."),
    // Other languages, and version managers for many
    place("COMPOSER_CACHE_DIR", ".cache/composer", "", "files repo")
        .with_caches("files repo"),
    place("", ".ghcup", ".", ""),
    place("ASDF_DATA_DIR", ".asdf", ".", ""),
    place("MISE_DATA_DIR", ".local/share/mise", ".", ""),
    place("", ".docker/cli-plugins", ".", ""),
    // Browsers
    place("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright", ".", ""),
    place("PUPPETEER_CACHE_DIR", ".cache/puppeteer", ".", ""),
    place("CYPRESS_CACHE_FOLDER", ".cache/Cypress", ".", ""),
    place("SE_CACHE_PATH", ".cache/selenium", ".", ""),
];

/// The variables that move many defaults at once.
pub const XDG: [(&str, &str); 2] =
    [("XDG_CACHE_HOME", ".cache"), ("XDG_DATA_HOME", ".local/share")];

impl Place {
    const fn with_caches(self, caches: &'static str) -> Self {
        Self { caches, ..self }
    }

    const fn with_outputs(self, outputs: &'static str) -> Self {
        Self { outputs, ..self }
    }

    /// Where its variable puts it. A folder that a change could have filled does not count.
    pub fn moved(&self, repository: &[PathBuf]) -> Option<PathBuf> {
        let name = Some(self.variable).filter(|name| !name.is_empty())?;
        folder_in(name, repository).or_else(|| folder_in(&name.to_uppercase(), repository))
    }

    /// Where it is on this machine.
    pub fn locate(&self, home: &Path, repository: &[PathBuf]) -> PathBuf {
        let under_xdg = |(name, usual): &(&str, &str)| {
            let rest = Path::new(self.default).strip_prefix(usual).ok()?;
            Some(folder_in(name, repository)?.join(rest))
        };
        let moved = self.moved(repository).or_else(|| XDG.iter().find_map(under_xdg));
        moved.unwrap_or_else(|| home.join(self.default))
    }
}

/// The absolute path in a variable, unless it is in the repository.
pub fn folder_in(variable: &str, repository: &[PathBuf]) -> Option<PathBuf> {
    let path = PathBuf::from(env(variable)?);
    let is_inside = repository.iter().any(|folder| path.starts_with(folder));
    Some(path).filter(|path| path.is_absolute() && !is_inside)
}

/// The paths of one kind of part, in every place.
pub fn all_parts(home: &Path, repository: &[PathBuf], kind: fn(&Place) -> &str) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for place in PLACES {
        paths.extend(parts(&place.locate(home, repository), kind(place)));
    }
    paths
}

/// The paths of some of a place's parts.
pub fn parts<'a>(folder: &'a Path, names: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    names.split_whitespace().map(|name| folder.join(name).components().collect())
}
