//! Telling from a failed command's output that the machine or the sandbox was in its way.
//!
//! The kernel tells only the program that a call has failed, so its words are all there is to go by.
//! A change can print the same words, but all that it gains is an error in place of its blame.

use proofrun_core::evidence::{Refusal, RefusalKind};

/// A line shows it if it has one of `subjects`, and one of `errors`. All are in lower case.
pub struct Symptom {
    subjects: &'static [&'static str],
    errors: &'static [&'static str],
    /// If the output has one of these, the error was harmless or was asked for.
    unless: &'static [&'static str],
    kind: RefusalKind,
    sentence: &'static str,
}

const ANY: &[&str] = &[""];
const DENIED: &[&str] = &["not permitted", "permission denied", "superuser", "no permission"];

pub const NO_ROOM: Symptom = Symptom {
    subjects: ANY,
    errors: &[
        "no space left on device",
        "enospc",
        "disk quota exceeded",
        "edquot",
        "database or disk is full",
        "file size limit exceeded",
        "too many open files in system",
    ],
    unless: &["/dev/full"],
    kind: RefusalKind::Limit,
    sentence: "The machine ran out of disk space, inodes or a quota. Write less, or free some.",
};

pub const NO_FALLOCATE: Symptom = Symptom {
    subjects: &["fallocate"],
    errors: &["not supported", "file too large"],
    unless: &[],
    kind: RefusalKind::Limit,
    sentence: "The machine's file system refused `fallocate`. Use a machine with another one.",
};

pub const NO_MOUNTS: Symptom = Symptom {
    subjects: &[
        "mount:",
        "mount(",
        "mount ",
        "mounting ",
        "bwrap:",
        "unshare",
        "namespace",
        "uid_map",
    ],
    errors: DENIED,
    unless: &[],
    kind: RefusalKind::Difference,
    sentence: "A run cannot mount anything or make a sandbox of its own. To allow that, use \
        `--sandbox false` on a machine that is a sandbox already.",
};

pub const NO_INNER_SANDBOX: Symptom = Symptom {
    subjects: ANY,
    errors: &[
        "bwrap: failed to",
        "bwrap: setting up",
        "no usable sandbox",
        "fuse: device not found",
        "fusermount",
        "newuidmap",
    ],
    ..NO_MOUNTS
};

pub const NO_OTHER_USER: Symptom = Symptom {
    subjects: &["sudo:", "chown", "change ownership"],
    errors: &[
        "no new privileges",
        "is owned by uid",
        "must be owned by uid",
        "effective uid",
        "invalid argument",
    ],
    unless: &[],
    kind: RefusalKind::Difference,
    sentence: "A run has one user, so `sudo` and `chown` do not work in it. Do that in a step \
        before proofrun.",
};

pub const ANOTHER_USERS_FILE: Symptom = Symptom {
    subjects: ANY,
    errors: &["value too large for", "eoverflow"],
    unless: &[],
    kind: RefusalKind::Difference,
    sentence: "A run cannot edit another user's file in place. Replace the file, or make it yours \
        in a step before proofrun.",
};

pub const ANOTHER_DEVICE: Symptom = Symptom {
    subjects: ANY,
    errors: &["cross-device link", "exdev"],
    unless: &["falling back to copying"],
    kind: RefusalKind::Difference,
    sentence: "A run cannot rename a folder of the machine's, or rename or link a file between the \
        checkout and a toolchain, a package store or a shared folder. Copy it instead.",
};

/// These are the ways in which programs word `EACCES`, as against a refusal of their own.
pub const NOT_ROOT: Symptom = Symptom {
    subjects: ANY,
    errors: &[
        ": permission denied",
        "(permission denied)",
        "permission denied @",
        "[errno 13]",
        "(os error 13)",
        "eacces",
        "accessdeniedexception",
    ],
    unless: &[],
    kind: RefusalKind::Difference,
    sentence: "proofrun is root here, but a run's commands are not, so a file's mode binds them. \
        Make the file or its folder writable first, as with `chmod -R u+w`, or run proofrun as an \
        ordinary user.",
};

impl Symptom {
    pub fn is_shown_by(&self, line: &str) -> bool {
        let line = line.to_ascii_lowercase();
        has_any(&line, self.subjects) && has_any(&line, self.errors)
    }

    /// `command` is what printed `output`.
    pub fn find(&self, output: &str, command: &str) -> Option<Refusal> {
        if !output.lines().any(|line| self.is_shown_by(line)) {
            return None;
        }
        let mut texts = [command, output].into_iter();
        let is_harmless = texts.any(|text| has_any(&text.to_ascii_lowercase(), self.unless));
        (!is_harmless).then(|| Refusal { kind: self.kind, sentence: self.sentence.into() })
    }
}

/// Many tools give the path that they could not write to, and leave out the kernel's reason.
pub fn is_about_a_failed_write(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let failures = ["cannot", "can't", "could not", "couldn't", "fail", "unable", "not writ"];
    has_any(&line, &failures) && has_any(&line, &["writ", "creat", "install", "mkdir", "director"])
}

/// What interpreters and the dynamic linker say when a part of a program is missing.
pub fn is_about_missing_code(line: &str) -> bool {
    let errors = [
        "no module named",
        "cannot find module",
        "cannot find package",
        "cannot load such file",
        "can't locate",
        "failed opening required",
        "could not find or load main class",
        "error while loading shared libraries",
    ];
    has_any(&line.to_ascii_lowercase(), &errors)
}

fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}
