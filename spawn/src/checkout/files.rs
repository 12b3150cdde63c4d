//! A clean checkout, which holds nothing of the real repository but the history that it reaches.

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use proofrun_core::git::Git;
use proofrun_core::model::{Sha, sha256};
use proofrun_core::{Cause, Error, OrFail, Result};

use super::comparison::Comparison;
use super::file_list::{FileList, ListedFile};
use super::gap::Gap;
use super::history::{self, History};
use super::submodule::{Search, Submodule};
use crate::sync::{both, lock};

const MAX_SUBMODULE_DEPTH: usize = 8;
const MAX_LFS_POINTER: u64 = 1024;

/// A real repository, or one of its submodules.
pub struct Origin {
    git: Git,
    common: PathBuf,
}

/// What the checkouts of one verification have besides their commits' files.
pub struct Plan {
    /// The base's branch name and commit.
    base: Option<(String, Sha)>,
    /// Where the histories are kept, which must be on the checkouts' file system.
    folder: PathBuf,
    /// By the root of each repository.
    histories: Mutex<HashMap<PathBuf, History>>,
}

pub struct Checkout {
    pub folder: PathBuf,
    commit: Sha,
    files: FileList,
    /// What could not be filled in.
    pub gaps: Vec<Gap>,
}

impl Plan {
    pub fn new(origin: &Origin, comparison: Option<&Comparison>, folder: PathBuf) -> Result<Self> {
        let base = match comparison {
            Some(Comparison { branch: Some(name), base, .. }) => Some((name.clone(), base.clone())),
            _ => origin.git.named_default_branch()?.map(|(name, tip)| {
                (name, comparison.map_or(tip, |comparison| comparison.base.clone()))
            }),
        };
        Ok(Self { base, folder, histories: Mutex::default() })
    }

    fn pack(&self, origin: &Origin, tips: Vec<String>) -> Result<Vec<PathBuf>> {
        let mut histories = lock(&self.histories);
        let next = self.folder.join(histories.len().to_string());
        let history = match histories.entry(origin.git.folder().to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(History::new(next, &origin.git)?),
        };
        history.pack(tips)
    }
}

impl Origin {
    pub fn open(git: &Git) -> Result<Self> {
        Ok(Self { git: git.clone(), common: git.common_dir()? })
    }

    /// Its root, and then the main worktree, which from a linked one is another folder.
    pub fn folders(&self) -> [PathBuf; 2] {
        let main = self.common.parent().filter(|_| self.common.ends_with(".git"));
        [self.git.folder().to_owned(), main.unwrap_or(&self.common).to_owned()]
    }

    /// Checks `commit` out in the empty `folder`.
    pub fn check_out(&self, commit: &Sha, folder: &Path, plan: &Plan) -> Result<Checkout> {
        self.fill(commit, folder, plan, 0)
    }

    /// Makes a git folder at `commit` for a worktree whose own is out of a run's reach.
    pub fn stand_in(
        &self,
        git_dir: &Path,
        worktree: &Path,
        commit: &Sha,
        plan: &Plan,
    ) -> Result<()> {
        history::init(git_dir, commit.as_str(), &self.common).or_fail("prepare a checkout")?;
        let (refs, packs) = self.history(commit, plan.base.as_ref(), plan)?;
        // A run may write here, so it must not share the packs' files with other checkouts.
        history::add(git_dir, &refs, &packs, |from, to| fs::copy(from, to).map(drop))?;
        let git = history::unconfigured(git_dir, worktree).with_env("GIT_WORK_TREE", worktree);
        git.text(&["read-tree", commit.as_str()]).map(drop)
    }

    /// The refs of a checkout, as git's `packed-refs` lists them, and its packs.
    fn history(
        &self,
        commit: &Sha,
        base: Option<&(String, Sha)>,
        plan: &Plan,
    ) -> Result<(String, Vec<PathBuf>)> {
        let commits = [commit].into_iter().chain(base.map(|(_, base)| base));
        let mut tips: Vec<_> = commits.map(Sha::to_string).collect();
        // Builds often take their version from `git describe`.
        let merged: Vec<_> = tips.iter().map(|tip| format!("--merged={tip}")).collect();
        let mut list = vec!["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
        list.extend(merged.iter().map(String::as_str));
        let tags = self.git.text(&list).map_err(|error| self.incomplete(commit, &error))?;
        tips.extend(tags.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())));

        let mut refs: String = tags.lines().map(|line| format!("{line}\n")).collect();
        if let Some((name, base)) = base.filter(|(name, _)| !name.contains(char::is_whitespace)) {
            refs.push_str(&format!(
                "{base} refs/heads/{name}\n{base} refs/remotes/origin/{name}\n"
            ));
        }
        Ok((refs, plan.pack(self, tips).map_err(|error| self.incomplete(commit, &error))?))
    }

    fn incomplete(&self, commit: &Sha, error: &Error) -> Error {
        let root = self.git.folder().display();
        let help = "fetch all of that commit: use `fetch-depth: 0`, and no `filter`";
        Error::new(
            Cause::Setup,
            format!("could not check out {} of {root}: {error}", commit.short()),
            error.help.as_deref().unwrap_or(help),
        )
    }

    fn fill(&self, commit: &Sha, folder: &Path, plan: &Plan, depth: usize) -> Result<Checkout> {
        let git_dir = folder.join(".git");
        history::init(&git_dir, commit.as_str(), &self.common).or_fail("prepare a checkout")?;
        let git = history::unconfigured(&git_dir, folder).with_env("GIT_WORK_TREE", folder);
        let read_tree = ["-c", "checkout.workers=0", "read-tree", "-u", "--reset", commit.as_str()];
        // The files come from the repository's own objects, so they need not wait for the packs.
        let borrowing = git.clone().with_alternates(&self.git.object_folders()?);
        let (history, files) = both(
            || self.history(commit, plan.base.as_ref().filter(|_| depth == 0), plan),
            || borrowing.text(&read_tree),
        );
        let (refs, packs) = history?;
        files.map_err(|error| self.incomplete(commit, &error))?;
        history::add(&git_dir, &refs, &packs, |from, to| fs::hard_link(from, to))?;
        let (files, gaps) = Default::default();
        let mut checkout =
            Checkout { folder: folder.to_owned(), commit: commit.clone(), files, gaps };
        // Each entry is `MODE ID STAGE\tPATH`.
        git.each(&["ls-files", "--stage", "-z"], |entry| {
            let Some((about, path)) = entry.split_at_checked(50) else { return Ok(()) };
            let path = Path::new(OsStr::from_bytes(path));
            if about.starts_with(b"160000") {
                let pinned = &String::from_utf8_lossy(&about[7..47]).parse()?;
                let submodule =
                    Submodule { parent: &self.git, parent_commit: commit, path, commit: pinned };
                return checkout.add_submodule(&submodule, plan, depth);
            }
            checkout.files.push(path);
            Ok(())
        })?;
        if checkout.files().any(|file| file.name == ".gitattributes") {
            checkout.add_lfs_files(&git, self)?;
        }
        Ok(checkout)
    }
}

impl Checkout {
    /// Every tracked file, from `folder`, those of submodules included.
    pub fn files(&self) -> impl Iterator<Item = ListedFile<'_>> {
        self.files.iter()
    }

    /// A digest of what a build may see here besides the commit: the refs, how much of the history
    /// there is, and what has not been fetched.
    pub fn surroundings(&self) -> String {
        let read = |name| fs::read(self.folder.join(".git").join(name)).unwrap_or_default();
        let gaps = self.gaps.iter().flat_map(Gap::paths).map(|it| it.as_os_str().as_bytes().into());
        let parts: Vec<Vec<u8>> =
            ["packed-refs", "shallow"].map(read).into_iter().chain(gaps).collect();
        sha256(parts.join(&0))
    }

    /// Fails if this base and `head` differ by what has not been fetched, since that difference
    /// would be taken for the change's doing. What both lack alike is no difference.
    pub fn require_comparable(&self, head: &Self) -> Result<()> {
        let only_in_base = self.gap_not_in(head, |_| true).map(|gap| (gap, self, "base"));
        // What the change adds can be empty without the base having an advantage.
        let is_in_base = |path: &Path| self.folder.join(path).exists();
        let only_in_head = head.gap_not_in(self, is_in_base).map(|gap| (gap, head, "head"));
        let Some(((gap, path), checkout, side)) = only_in_base.or(only_in_head) else {
            return Ok(());
        };
        let message = format!(
            "the change cannot be compared with its base, because the {side}'s {} {} has not been fetched",
            gap.kind(),
            path.display()
        );
        Err(Error::new(Cause::Setup, message, gap.fix(&checkout.commit)))
    }

    /// Fails if this head lacks something that `base` does not, so that no failure can be blamed on it.
    pub fn require_blamable(&self, base: &Self) -> Result<()> {
        let Some((gap, path)) = self.gap_not_in(base, |_| true) else { return Ok(()) };
        let message = format!(
            "the policy's scripts fail, perhaps only because the {} {} has not been fetched",
            gap.kind(),
            path.display()
        );
        Err(Error::new(Cause::Setup, message, gap.fix(&self.commit)))
    }

    /// The first path that `counts`, and that this checkout lacks and `other` does not.
    fn gap_not_in(&self, other: &Self, counts: impl Fn(&Path) -> bool) -> Option<(&Gap, &PathBuf)> {
        let shared: HashSet<_> = other.gaps.iter().flat_map(Gap::paths).collect();
        let mut all = self.gaps.iter().flat_map(|gap| gap.paths().iter().map(move |it| (gap, it)));
        all.find(|(_, path)| !shared.contains(path) && counts(path))
    }

    fn add_submodule(
        &mut self,
        submodule: &Submodule<'_>,
        plan: &Plan,
        depth: usize,
    ) -> Result<()> {
        let Submodule { path, commit, .. } = *submodule;
        let search = match depth {
            MAX_SUBMODULE_DEPTH => Search::Absent { fetch: None },
            _ => submodule.find()?,
        };
        let origin = match search {
            Search::Found(git) => Origin::open(&git)?,
            // The workspace has its files, so a run that went without them would mislead.
            Search::Absent { fetch }
                if depth < MAX_SUBMODULE_DEPTH && submodule.is_checked_out() =>
            {
                let (name, short) = (path.display(), commit.short());
                let message = format!("the submodule {name} does not have the commit {short}");
                let help = match fetch {
                    Some(command) => format!("run `{command}`, where URL is the submodule's"),
                    None => "fetch that commit in the submodule".into(),
                };
                let help = format!("{help}; in a workflow, check out with `fetch-depth: 0`");
                return Err(Error::new(Cause::Setup, message, help));
            }
            Search::Absent { fetch } => {
                self.gaps.push(Gap::Submodule { path: path.to_owned(), fetch });
                return Ok(());
            }
        };
        let inner = origin.fill(commit, &self.folder.join(path), plan, depth + 1)?;
        for file in inner.files() {
            self.files.push(&path.join(file.path()));
        }
        self.gaps.extend(inner.gaps.into_iter().map(|gap| gap.under(path)));
        Ok(())
    }

    fn add_lfs_files(&mut self, git: &Git, origin: &Origin) -> Result<()> {
        let paths = git.list(&["ls-files", "-z", ":(attr:filter=lfs)"])?;
        let (mut filled, mut absent) = (String::new(), Vec::new());
        let folders = origin.git.lfs_folders()?;
        for path in paths {
            let file = self.folder.join(&path);
            let Some(id) = lfs_id(&file) else { continue };
            let object = format!("{}/{}/{id}", &id[..2], &id[2..4]);
            match folders.iter().find_map(|folder| fs::File::open(folder.join(&object)).ok()) {
                Some(mut object) => {
                    fs::File::create(&file)
                        .and_then(|mut file| std::io::copy(&mut object, &mut file))
                        .or_fail(format_args!("fill in {path}"))?;
                    filled.push_str(&format!("{path}\0"));
                }
                None => absent.push(path.into()),
            }
        }
        if !absent.is_empty() {
            self.gaps.push(Gap::Lfs { paths: absent });
        }
        if !filled.is_empty() {
            git.feed(&["update-index", "--assume-unchanged", "-z", "--stdin"], filled.as_bytes())?;
        }
        Ok(())
    }
}

/// The object that an LFS pointer names.
fn lfs_id(file: &Path) -> Option<String> {
    let mut pointer = String::new();
    let plain = Some(file).filter(|file| !file.is_symlink())?;
    fs::File::open(plain).ok()?.take(MAX_LFS_POINTER).read_to_string(&mut pointer).ok()?;
    let id = pointer.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.to_owned())
}
