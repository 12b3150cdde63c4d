//! Entering the sandbox. There is no way back out.

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use proofrun_core::{Cause, Error, OrFail, Result};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use super::message::Grants;

/// An older kernel enforces the part of this that it knows.
const NEWEST: ABI = ABI::V9;

/// Confines the calling thread, and all that it starts.
pub fn confine(grants: &Grants) -> Result<()> {
    let restrict = || {
        Ruleset::default()
            .handle_access(AccessFs::from_all(NEWEST))?
            .scope(Scope::from_all(NEWEST))?
            .create()?
            .add_rules(path_beneath_rules(&grants.list, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(&grants.read, AccessFs::from_read(NEWEST)))?
            .add_rules(path_beneath_rules(&grants.write, AccessFs::from_all(NEWEST)))?
            .restrict_self()
    };
    if restrict().or_fail("enter the sandbox")?.ruleset == RulesetStatus::NotEnforced {
        return Err(Error::new(
            Cause::Sandbox,
            "this kernel has no Landlock, so commands cannot be sandboxed",
            "use Linux 5.13 or later with Landlock on, or accept the risk with `--sandbox false`",
        ));
    }
    // With them, root could still read other processes' environments.
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .or_fail("drop capabilities")
}

/// Puts the calling thread in a domain of its own, which takes no file away from it. Landlock then
/// keeps the processes that it starts from inspecting any that another thread starts.
pub fn nest() -> Result<()> {
    let restrict = || {
        // Every domain forbids moving a file between folders unless it has a rule for that.
        Ruleset::default()
            .handle_access(AccessFs::Refer)?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
            .restrict_self()
    };
    restrict().map(drop).or_fail("enter the sandbox")
}
