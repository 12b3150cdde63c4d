//! The probes in a change's files, as the rules know them.

use std::collections::BTreeSet;

use crate::model::coverage::{FileCoverage, FileState, Lines, Missed};

/// The number of a changed file, and of a probe in it.
pub type ProbeId = (usize, usize);

/// A changed file that has something to run or to open.
#[derive(Clone, Debug)]
pub struct FileToCover {
    pub path: String,
    /// The id that git gives its content.
    pub version: String,
    pub content: Content,
    /// The probe that is hit when it is loaded, in the languages that can show that.
    pub load: Option<ProbeId>,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// They are in the order of their lines, and a function's entry comes before its statements.
    Probes(Vec<Probe>),
    NoStatement,
    /// Source code that could take no probe. The state says why.
    Unprobed(FileState),
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub id: ProbeId,
    pub kind: ProbeKind,
    pub lines: Lines,
    pub function: Option<String>,
    /// It is in test code, in a file that also has other code.
    pub is_test: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    /// It is hit when a changed function is entered.
    Entry,
    Statement,
}

impl FileToCover {
    pub fn probes(&self) -> &[Probe] {
        match &self.content {
            Content::Probes(probes) => probes,
            Content::NoStatement | Content::Unprobed(_) => &[],
        }
    }

    /// The probes that tell whether it was run, which are those outside its tests if it has any.
    fn telling_probes(&self) -> impl Iterator<Item = &Probe> + Clone {
        let has_only_tests = self.has_only_tests();
        self.probes().iter().filter(move |probe| has_only_tests || !probe.is_test)
    }

    pub fn has_only_tests(&self) -> bool {
        !self.probes().is_empty() && self.probes().iter().all(|probe| probe.is_test)
    }

    /// `if_no_statement` is its state if it has nothing to probe.
    pub fn coverage(
        &self,
        hits: &BTreeSet<ProbeId>,
        if_no_statement: FileState,
        is_test: bool,
    ) -> FileCoverage {
        let is_hit = |probe: &Probe| hits.contains(&probe.id);
        let (ran, missed) = ranges(self.telling_probes(), is_hit);
        let state = match self.content {
            Content::NoStatement => if_no_statement,
            Content::Unprobed(why) => why,
            Content::Probes(_) if !self.telling_probes().any(is_hit) => {
                let is_loaded = self.load.is_some_and(|load| hits.contains(&load));
                if is_loaded { FileState::OnlyLoaded } else { FileState::NotRun }
            }
            Content::Probes(_) if missed.iter().any(|it| it.is_never_entered) => {
                FileState::PartlyRun
            }
            Content::Probes(_) => FileState::Run,
        };
        let version = if self.probes().is_empty() { String::new() } else { self.version.clone() };
        FileCoverage { path: self.path.clone(), state, is_test, version, ran, missed }
    }
}

/// The lines that ran and those that did not, with neighbours joined.
fn ranges<'a>(
    probes: impl Iterator<Item = &'a Probe>,
    is_hit: impl Fn(&Probe) -> bool,
) -> (Vec<Lines>, Vec<Missed>) {
    let mut ran: Vec<Lines> = Vec::new();
    let mut missed: Vec<Missed> = Vec::new();
    let mut follows_miss = false;
    for probe in probes {
        let Lines(first, last) = probe.lines;
        if is_hit(probe) {
            match ran.last_mut().filter(|before| first <= before.1 + 1) {
                Some(before) => before.1 = before.1.max(last),
                None => ran.push(probe.lines),
            }
        } else {
            let is_entry = probe.kind == ProbeKind::Entry;
            // Between two changed lines of a function that was entered, others may have run.
            let continues = |before: &&mut Missed| {
                let is_near = before.is_never_entered || first <= before.lines.1 + 1;
                follows_miss && !is_entry && is_near && before.function == probe.function
            };
            match missed.last_mut().filter(continues) {
                Some(before) => before.lines.1 = before.lines.1.max(last),
                None => missed.push(Missed {
                    lines: probe.lines,
                    function: probe.function.clone(),
                    is_never_entered: is_entry,
                }),
            }
        }
        follows_miss = !is_hit(probe);
    }
    (ran, missed)
}
