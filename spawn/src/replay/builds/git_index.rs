//! Keeping git's index in step with a build's copy of the checkout.

use std::path::Path;

use proofrun_core::Result;

use crate::sandbox::Run;

/// Brings git's record of each file's time up to date, or `git describe` would call them all edited.
pub fn refresh(run: &mut Run<'_>) -> Result<bool> {
    let bash = "git update-index -q --refresh || exit
        [ ! -f .gitmodules ] || git submodule foreach -q --recursive 'git update-index -q --refresh'";
    Ok(run.execute(bash.into())?.passed())
}

/// Lets git see that these files are unedited without reading them. Otherwise a build that stamps
/// a version, as each `go build` does, would seem to have read every changed file.
///
/// git also reads any file from the same second as its index, so the index is dated a second ahead
/// until [`restore_date`].
pub fn spare(run: &mut Run<'_>, paths: &[&Path]) -> Result<()> {
    let bash = "xargs -0r git --literal-pathspecs status --untracked-files=no --
        touch -c -d \"@$(($(date +%s) + 1))\" .git/index";
    run.execute_with_paths(bash, paths.iter().copied())
}

pub fn restore_date(run: &mut Run<'_>) -> Result<()> {
    run.execute("touch -c .git/index".into()).map(drop)
}
