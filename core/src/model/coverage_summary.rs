//! What a report, or `try`, says of the lines that ran. Every text in it is untrusted.

use crate::model::coverage::{Coverage, FileCoverage, FileState};
use crate::model::levels::{Level, Levels};
use crate::model::record::Record;
use crate::model::text;
use crate::model::verdict::Verdict;

const STATES: &str = "A file with no statement to probe is `opened` if a setup or a check opened \
    it, and `built` if only the build did.";
const LEVELS: &str = "Undoing the change to a `proved` file fails the build or a check. So does \
    spoiling a `loaded` one.";

pub struct CoverageSummary {
    /// Such as "Ran 26 of 29 changed statements."
    pub sentence: String,
    pub not_run: Vec<NotRun>,
    /// A sentence for each thing that lost probes their hits.
    pub lost: Vec<String>,
    /// The path of each listed file, with a few words on it.
    pub files: Vec<(String, String)>,
    /// How many files the change has, listed or not.
    pub file_count: usize,
    /// Explains those words.
    pub legend: &'static str,
}

/// Some whole files with one reason, or some lines of one file.
pub struct NotRun {
    /// Each is a path, or a path and lines such as `src/server.ts:88-90`.
    pub places: Vec<String>,
    pub function: Option<String>,
    /// The agent's reason, if it had to give one.
    pub why: Option<String>,
}

impl CoverageSummary {
    pub fn of_record(record: &Record) -> Option<Self> {
        let verdict = record.verdict()?;
        let of_levels = || Some(Self::of_levels(record.levels.as_ref()?, verdict));
        record.coverage.as_ref().map(|coverage| Self::of(coverage, verdict)).or_else(of_levels)
    }

    pub fn of(coverage: &Coverage, verdict: &Verdict) -> Self {
        let reason = verdict.untested_reasons();
        let mut not_run = Vec::new();
        for file in coverage.files.iter().filter(|file| !file.is_test) {
            if !file.state.is_reached() {
                add_file(&mut not_run, &file.path, reason(&file.path));
                continue;
            }
            not_run.extend(file.missed.iter().map(|missed| NotRun {
                places: vec![format!("{}:{}", file.path, missed.lines)],
                function: missed.function.clone(),
                why: reason(&file.path).filter(|_| missed.is_never_entered).map(str::to_owned),
            }));
        }
        Self {
            sentence: coverage.sentence(),
            not_run,
            lost: coverage.lost.clone(),
            files: coverage.files.iter().map(|file| (file.path.clone(), describe(file))).collect(),
            file_count: coverage.file_count,
            legend: STATES,
        }
    }

    fn of_levels(levels: &Levels, verdict: &Verdict) -> Self {
        let reason = verdict.untested_reasons();
        let mut not_run = Vec::new();
        for file in levels.files.iter().filter(|file| file.level == Level::NotRun) {
            add_file(&mut not_run, &file.path, reason(&file.path));
        }
        Self {
            sentence: levels.sentence(),
            not_run,
            lost: Vec::new(),
            files: levels.files.iter().map(|file| (file.path.clone(), file.describe())).collect(),
            file_count: levels.count(),
            legend: LEVELS,
        }
    }

    /// A sentence for each of the first places that did not run, and one that counts the rest.
    pub fn not_run_sentences(&self, most: usize) -> Vec<String> {
        let more = self.not_run.len().checked_sub(most).filter(|more| *more > 0);
        let more = more.map(|more| format!("Not run: {}.", text::count(more, "other place")));
        self.not_run.iter().take(most).map(NotRun::sentence).chain(more).collect()
    }

    /// The listed files, grouped by the words on them.
    pub fn groups(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        let groups = self.files.chunk_by(|(_, one), (_, next)| one == next);
        groups.map(|files| (&*files[0].1, files.iter().map(|(path, _)| path.clone()).collect()))
    }
}

impl NotRun {
    /// Such as "Not run: src/server.ts:88-90, in deleteEmails."
    pub fn sentence(&self) -> String {
        let function = self.function.as_ref().map(|name| format!(", in {name}"));
        let why = self.why.as_ref().map(|why| format!(" {why}"));
        let places = text::some_of(&self.places);
        format!("Not run: {places}{}.{}", function.unwrap_or_default(), why.unwrap_or_default())
    }
}

fn add_file(not_run: &mut Vec<NotRun>, path: &str, why: Option<&str>) {
    match not_run.iter_mut().find(|known| known.why.as_deref() == why) {
        Some(known) => known.places.push(path.to_owned()),
        None => {
            let (places, why) = (vec![path.to_owned()], why.map(str::to_owned));
            not_run.push(NotRun { places, function: None, why });
        }
    }
}

fn describe(file: &FileCoverage) -> String {
    let state = match file.state {
        // The policy's checks may well have run it, but their hits do not count.
        FileState::NotRun | FileState::OnlyLoaded if file.is_test => {
            return "a test that the agent did not run".into();
        }
        FileState::Run if !file.missed.is_empty() && !file.is_test => FileState::PartlyRun,
        state => state,
    };
    if file.is_test { format!("{} (a test)", state.as_str()) } else { state.as_str().to_owned() }
}
