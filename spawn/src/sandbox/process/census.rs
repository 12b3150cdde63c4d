//! Listing the processes of a tree's commands, from outside the tree.

use std::fs;

use rustix::process::Pid;

use crate::descendants::threads_and_children;

#[derive(Clone, Copy)]
pub struct Census {
    pub(super) supervisor: Pid,
}

impl Census {
    /// Each live process under the runner, with its program's name.
    pub fn take(self) -> Vec<(Pid, String)> {
        let children = |pid| threads_and_children(pid).1;
        let mut pending: Vec<_> =
            children(self.supervisor).into_iter().flat_map(children).collect();
        let mut found = Vec::new();
        while let Some(pid) = pending.pop() {
            if let Ok(name) = fs::read(format!("/proc/{pid}/comm")) {
                found.push((pid, String::from_utf8_lossy(&name).trim_end().to_owned()));
                pending.extend(children(pid));
            }
        }
        found
    }
}
