//! Placing probes in the files of a checkout.

use std::io::Read;
use std::path::{Path, PathBuf};

use proofrun_core::evidence::{Content, FileToCover, Probe, ProbeKind};
use proofrun_core::git::Git;
use proofrun_core::model::coverage::{FileState, Lines};
use proofrun_core::model::paths::Patterns;
use proofrun_core::{OrFail, Result};

use crate::probes::{self, Placement, ProbedFile, Source, Target, Unprobed};
use crate::replay::changed_files::{self, EntryKind, POLICY_FOLDER};
use crate::replay::probed_tree::Probed;
use crate::replay::replayer::Replayer;
use crate::sandbox::{FileContent, FileEdit, Snapshot};

/// The text of all probed files together. Files past it are too large to probe.
const MAX_TOTAL_BYTES: usize = 32 * 1024 * 1024;
/// How many files' earlier texts are read from git at once.
const BATCH: usize = 100;
/// How many files are probed to try a policy's build.
const SAMPLE: usize = 30;

/// A file of the head that is to be probed.
struct Wanted {
    path: PathBuf,
    executable: bool,
    /// It has kept its name and its mode.
    is_plain: bool,
    object: String,
    old_object: Option<String>,
}

impl Replayer<'_> {
    /// The changed files outside the policy's `skip` that have something to run or to open.
    pub(in crate::replay) fn probed(&self) -> Result<&Probed> {
        let place = || {
            let skip = Patterns::new(&self.context.policy.skip)?;
            let files =
                changed_files::between(self.git, &self.base.commit, &self.head.commit, None)?;
            let wanted = files.into_iter().filter_map(|file| {
                let EntryKind::File { executable } = file.kind else { return None };
                let old_object = file.old_file().map(str::to_owned);
                let is_plain = file.is_plain() && file.renamed_from().is_none();
                let (path, object) = (file.path, file.object);
                Some(Wanted { path, executable, is_plain, object, old_object })
            });
            // Runs have the default branch's policy folder, and not the change's.
            let is_exempt = |path: &Path| {
                skip.matches(&path.to_string_lossy())
                    || path.starts_with(POLICY_FOLDER)
                    || path.as_os_str() == ".gitmodules"
            };
            self.place(&Vec::from_iter(wanted.filter(|file| !is_exempt(&file.path))))
        };
        self.memory.probed.get_or_init(place).as_ref().map_err(Clone::clone)
    }

    /// Every statement of a few source files from all over the head.
    pub(super) fn probed_sample(&self) -> Result<Probed> {
        let checkout = self.context.checkout(&self.head.commit)?;
        let is_source =
            |path: &PathBuf| probes::is_source(path, b"") && !path.starts_with(POLICY_FOLDER);
        let sources: Vec<_> = checkout.tracked_files().filter(is_source).collect();
        let sample = sources.iter().step_by(sources.len().div_ceil(SAMPLE).max(1));
        let whole = |path: &PathBuf| Wanted {
            path: path.clone(),
            executable: true,
            is_plain: true,
            object: String::new(),
            old_object: None,
        };
        self.place(&Vec::from_iter(sample.map(whole)))
    }

    fn place(&self, wanted: &[Wanted]) -> Result<Probed> {
        let checkout = self.context.checkout(&self.head.commit)?;
        let folder = self.context.hits_folder()?.to_string_lossy().into_owned();
        let (mut files, mut edits, mut room) = (Vec::new(), Vec::new(), MAX_TOTAL_BYTES);
        for batch in wanted.chunks(BATCH) {
            for (file, texts) in batch.iter().zip(read(self.git, &checkout, batch)?) {
                let target = Target { folder: &folder, file: files.len() };
                let placement = match &texts {
                    None => Placement::NoStatement,
                    Some(Texts { old, new }) => {
                        probes::place(Source { path: &file.path, old: old.as_deref(), new }, target)
                    }
                };
                let mut load = None;
                let content = match placement {
                    Placement::Unchanged if file.is_plain => continue,
                    Placement::Unchanged | Placement::Reformatted | Placement::NoStatement => {
                        Content::NoStatement
                    }
                    Placement::Unprobed(why) => Content::Unprobed(state_of(why)),
                    Placement::Probed(probed) if probed.text.len() > room => {
                        Content::Unprobed(FileState::TooLarge)
                    }
                    Placement::Probed(probed) => {
                        room -= probed.text.len();
                        load = probed.load.map(|probe| (files.len(), probe));
                        let content = Content::Probes(probes_of(&probed, files.len()));
                        let text =
                            FileContent::File { bytes: probed.text, executable: file.executable };
                        edits.push(FileEdit { path: file.path.clone(), content: text });
                        content
                    }
                };
                let path = file.path.to_string_lossy().into_owned();
                files.push(FileToCover { path, version: file.object.clone(), content, load });
            }
        }
        Ok(Probed { files: files.into(), edits })
    }
}

struct Texts {
    old: Option<Vec<u8>>,
    new: Vec<u8>,
}

/// The texts of each file that is source code.
fn read(git: &Git, checkout: &Snapshot, files: &[Wanted]) -> Result<Vec<Option<Texts>>> {
    let mut all = Vec::new();
    let mut old_objects = Vec::new();
    for file in files {
        let mut new = Vec::new();
        if let Some(opened) = checkout.open_clean(&file.path) {
            let read = opened.take(probes::MAX_BYTES as u64 + 1).read_to_end(&mut new);
            read.or_fail(format_args!("read {}", file.path.display()))?;
        }
        let is_source = probes::is_source(&file.path, &new);
        let needs_old = is_source && new.len() <= probes::MAX_BYTES;
        old_objects.push(file.old_object.as_deref().filter(|_| needs_old));
        all.push(is_source.then_some(Texts { old: None, new }));
    }
    let mut old_texts =
        git.blobs(&Vec::from_iter(old_objects.iter().flatten().copied()))?.into_iter();
    for (texts, object) in all.iter_mut().zip(old_objects) {
        if let Some((texts, _)) = texts.as_mut().zip(object) {
            texts.old = old_texts.next();
        }
    }
    Ok(all)
}

fn state_of(why: Unprobed) -> FileState {
    match why {
        Unprobed::DoesNotParse => FileState::DoesNotParse,
        Unprobed::TooLarge => FileState::TooLarge,
        Unprobed::Minified => FileState::Minified,
        Unprobed::NotUtf8 => FileState::NotUtf8,
    }
}

fn probes_of(probed: &ProbedFile, file: usize) -> Vec<Probe> {
    let entries = probed.functions.iter().map(|function| Probe {
        id: (file, function.probe),
        kind: ProbeKind::Entry,
        lines: Lines(function.line, function.line),
        function: Some(function.name.clone()),
        is_test: function.is_test,
    });
    let statements = probed.statements.iter().filter_map(|statement| {
        let function = statement.function.map(|index| &probed.functions[index]);
        Some(Probe {
            id: (file, statement.probe?),
            kind: ProbeKind::Statement,
            lines: Lines(*statement.lines.start(), *statement.lines.end()),
            function: function.map(|it| it.name.clone()),
            is_test: function.is_some_and(|it| it.is_test),
        })
    });
    let mut probes: Vec<_> = entries.chain(statements).collect();
    probes.sort_by_key(|probe| probe.lines.0);
    probes
}
