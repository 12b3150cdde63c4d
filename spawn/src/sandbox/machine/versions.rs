//! Finding every copy of a toolchain that runs can use, such as each Python that pyenv has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proofrun_core::os::env;

use super::programs::SHIMS;
use super::survey::Machine;
use super::{installations, toolchains, visible};
use crate::sandbox::folders::children;

/// Where the system keeps versions side by side.
const SYSTEM_PLACES: &str = "/opt /usr/local /usr/lib/jvm";

impl Machine {
    /// The copies of these programs that runs can see, other than those that their names find on `PATH`.
    pub fn other_versions(&self, programs: &[&str]) -> Vec<PathBuf> {
        let path = self.passed.get("PATH").map_or("", String::as_str);
        let on_path: Vec<_> = path.split(':').map(PathBuf::from).collect();
        let mut places = toolchains::all_parts(&self.home, &self.repository, |it| it.programs);
        places.extend(env("RUNNER_TOOL_CACHE").map(PathBuf::from));
        places.extend(visible::paths(SYSTEM_PLACES).chain(self.asked_for.iter().cloned()));
        let prefixes =
            installations::holding(&["bin"].into(), &visible::real(places), &self.secrets);

        let mut copies = Vec::new();
        for folder in on_path.iter().filter(|folder| !folder.ends_with(SHIMS)) {
            let is_copy = |file: &PathBuf| programs.iter().any(|it| is_version_of(it, file));
            copies.extend(children(folder).filter(is_copy).collect::<BTreeSet<_>>());
        }
        for prefix in prefixes {
            copies.extend(programs.iter().map(|program| prefix.join("bin").join(program)));
        }
        let default = |name| on_path.iter().map(|it| it.join(name)).find(|it| it.is_file());
        let mut seen = visible::real(programs.iter().filter_map(default));
        let mut is_new = |real: PathBuf| real.is_file() && self.shows(&real) && seen.insert(real);
        copies.retain(|copy| copy.canonicalize().is_ok_and(&mut is_new));
        copies
    }
}

/// Whether a file has the program's name, alone or with a version, as `python3.12` and `php8.2` do.
fn is_version_of(program: &str, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || ".-".contains(c));
    name.strip_prefix(program).is_some_and(is_version)
}
