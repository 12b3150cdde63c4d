//! The lowest layer of every snapshot: what a run has before any checkout.
//!
//! A layer has one numbered folder for each overlay. Number 0 is the run's `/`, which holds its
//! home, its `/tmp` and its checkout, so that hard links work between them. Each of the others lies
//! over one folder of the machine's.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use proofrun_core::os::env;
use rustix::fs::Access;
use rustix::process::{getegid, geteuid};

use super::adoption::{self, Adopted, Extent};
use super::packages;
use super::survey::Machine;
use super::toolchains::{self, PLACES};
use crate::sandbox::folders::{self, relative};
use crate::sandbox::network::{HOSTS, RESOLV_CONF};
use crate::sandbox::process::Bind;
use crate::sync::lock;

/// Test suites make commits, and git refuses one with no author.
const GIT_CONFIG: &str = "[user]\n\tname = proofrun\n\temail = proofrun@localhost\n";
/// Debian's PostgreSQL puts its socket in the last of these.
const FOLDERS: [&str; 5] = ["/proc", "/sys", "/dev", "/run/proofrun", "/run/postgresql"];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/run/lock"];
/// Who commands are when proofrun is root.
const STAND_IN: u32 = 1000;
/// A larger file that is shown on its own is mounted, read-only, and not copied.
const MAX_COPIED: u64 = 1024 * 1024;

pub struct Image {
    layer: PathBuf,
    /// The machine's folders that get an overlay, numbered from 1.
    pub overlaid: Vec<PathBuf>,
    pub binds: Vec<Bind>,
    pub user: String,
    pub uid: u32,
    pub gid: u32,
    adopted: Mutex<Vec<Adopted>>,
}

impl Image {
    /// Fills the empty `layer` for runs with namespaces.
    pub fn isolated(machine: &Machine, layer: &Path) -> io::Result<Self> {
        let shown = machine.visible.paths.iter().filter(|path| !machine.is_secret(path)).cloned();
        let shown = shown.filter(|path| !path.ancestors().any(|it| machine.emptied.contains(it)));
        let (overlaid, files): (Vec<_>, Vec<_>) = shown.partition(|path| path.is_dir());
        let (uid, gid) = match geteuid().as_raw() {
            0 => (STAND_IN, STAND_IN),
            uid => (uid, getegid().as_raw()),
        };
        let mut image = Self {
            layer: layer.to_owned(),
            overlaid,
            binds: Vec::new(),
            user: user_name(),
            uid,
            gid,
            adopted: Mutex::default(),
        };
        image.add_folders()?;
        for file in files.into_iter().filter(|path| path.is_file()) {
            image.add_file(file)?;
        }
        image.add_links(machine)?;
        image.mask_secrets(machine)?;
        for (toolchain, extent) in adoption::in_use(machine) {
            adoption::adopt(&toolchain, extent, machine, |folder| image.place(folder))?;
        }
        image.empty_stores(machine)?;
        image.add_settings(machine)?;
        image.add_system_files(machine)?;
        for path in &machine.writable {
            image.binds.push(Bind { source: path.clone(), target: path.clone(), writable: true });
        }
        Ok(image)
    }

    /// Makes the `home` of runs that have no namespaces. What the machine has installed is linked
    /// into it piece by piece, so that more can be installed beside it.
    pub fn plain_home(machine: &Machine, home: &Path) -> io::Result<()> {
        let php = packages::php_session_settings();
        let php = php.iter().map(|(name, content)| (name.as_path(), *content));
        for (name, content) in home_files(machine).chain(php) {
            let file = home.join(name);
            fs::create_dir_all(file.parent().unwrap_or(home))?;
            fs::write(file, content)?;
        }
        for place in PLACES {
            let theirs = place.locate(&machine.home, &machine.repository);
            let ours = home.join(place.default);
            let parts = |folder| toolchains::parts(folder, place.programs);
            for (target, link) in parts(&theirs).zip(parts(&ours)).filter(|(it, _)| it.exists()) {
                if target.is_file() {
                    fs::create_dir_all(link.parent().unwrap_or(home))?;
                    symlink(target, link)?;
                    continue;
                }
                fs::create_dir_all(&link)?;
                for piece in folders::children(&target) {
                    // A hidden one is a lock or a record, which the tool must be able to write.
                    let name = piece.file_name().unwrap_or_default();
                    if !name.as_encoded_bytes().starts_with(b".") {
                        symlink(&piece, link.join(name))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes each overlay's folder and mount point, and the folders that every system has.
    fn add_folders(&self) -> io::Result<()> {
        for (index, folder) in self.overlaid.iter().enumerate() {
            fs::create_dir_all(self.layer.join("0").join(relative(folder)))?;
            fs::create_dir(self.layer.join((index + 1).to_string()))?;
        }
        for folder in FOLDERS.iter().chain(&TEMPORARY) {
            fs::create_dir_all(self.place(Path::new(folder)))?;
        }
        for folder in packages::empty_folders() {
            fs::create_dir_all(self.layer.join("0").join(relative(&folder)))?;
        }
        for folder in TEMPORARY {
            fs::set_permissions(self.place(Path::new(folder)), Permissions::from_mode(0o1777))?;
        }
        Ok(())
    }

    /// Shows a file whose folder is not shown.
    fn add_file(&mut self, file: PathBuf) -> io::Result<()> {
        if file.metadata()?.len() > MAX_COPIED {
            self.binds.push(Bind { source: file.clone(), target: file, writable: false });
        } else if rustix::fs::access(&file, Access::READ_OK).is_ok() {
            fs::copy(&file, self.vacant(&file)?)?;
        }
        Ok(())
    }

    /// Makes the links that no overlay has already.
    fn add_links(&self, machine: &Machine) -> io::Result<()> {
        let var_run = (&PathBuf::from("/var/run"), &PathBuf::from("/run"));
        for (link, target) in machine.visible.links.iter().chain([var_run]) {
            if !machine.visible.contains(link) {
                symlink(target, self.vacant(link)?)?;
            }
        }
        Ok(())
    }

    /// Hides each secret that lies in a folder which runs can see.
    fn mask_secrets(&self, machine: &Machine) -> io::Result<()> {
        for secret in &machine.secrets {
            if let Some(folder) = secret.parent()
                && machine.visible.contains(folder)
                && !machine.is_secret(folder)
            {
                folders::whiteout(&self.vacant(secret)?)?;
            }
        }
        Ok(())
    }

    /// Puts an empty folder in the place of each package store that runs are not to see.
    fn empty_stores(&self, machine: &Machine) -> io::Result<()> {
        for store in &machine.emptied {
            let place = self.place(store);
            folders::remove(&place);
            fs::create_dir(self.vacant(store)?)?;
            folders::make_opaque(&place)?;
        }
        Ok(())
    }

    /// Where the layer keeps what a run sees at `path`.
    fn place(&self, path: &Path) -> PathBuf {
        self.layer.join(self.in_layer(path))
    }

    /// The same for any layer, from its top.
    fn in_layer(&self, path: &Path) -> PathBuf {
        place_in_layout(&self.overlaid, path)
    }

    /// The same for a folder that links of the machine's may lead to.
    pub fn in_any_layer(&self, folder: &Path, machine: &Machine) -> PathBuf {
        let real = folder.canonicalize().ok().filter(|real| machine.visible.contains(real));
        self.in_layer(&real.unwrap_or_else(|| self.resolve(folder, machine)))
    }

    /// The same place, with its folder made and with no file in it.
    fn vacant(&self, path: &Path) -> io::Result<PathBuf> {
        let place = self.place(path);
        let parent = place.parent().and_then(|it| it.strip_prefix(&self.layer).ok());
        folders::make_beneath(folders::open(&self.layer)?, parent.unwrap_or(Path::new("")))?;
        match fs::remove_file(&place) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(place),
        }
    }

    /// The toolchain around `path`, if the image has not adopted a folder there that needs it.
    pub fn closed_toolchain(&self, path: &Path, machine: &Machine) -> Option<PathBuf> {
        let folder = path.ancestors().find(|it| it.is_dir())?.canonicalize().ok()?;
        let overlaid = self.overlaid.iter().find(|it| folder.starts_with(it))?;
        let is_closed = adoption::is_closed(&folder, |it| self.place(it).exists());
        is_closed.then(|| adoption::toolchain_of(&folder, overlaid, machine))
    }

    /// Adopts whole toolchains in the new `layer`, which runs have from now on.
    pub fn adopt_later(
        &self,
        mut toolchains: BTreeSet<PathBuf>,
        machine: &Machine,
        layer: PathBuf,
    ) -> io::Result<()> {
        let mut adopted = lock(&self.adopted);
        toolchains.retain(|toolchain| !adopted.iter().any(|it| it.covers(toolchain)));
        for toolchain in &toolchains {
            adoption::adopt(toolchain, Extent::Whole, machine, |it| layer.join(self.in_layer(it)))?;
        }
        adopted.push(Adopted { toolchains, layer });
        Ok(())
    }

    /// Their layers go under the image's own, whose whiteouts must hide what they have.
    pub fn adopted(&self) -> Vec<Adopted> {
        lock(&self.adopted).clone()
    }

    /// Each settings file goes in the home folder, and also where a variable has moved its tool. One
    /// in a folder that runs are shown is replaced where it is.
    fn add_settings(&self, machine: &Machine) -> io::Result<()> {
        for (path, content) in &machine.settings.withheld {
            // A file in a secret folder is hidden with that folder.
            if let Some(content) = content
                && machine.secrets.contains(path)
                && !path.parent().is_some_and(|folder| machine.is_secret(folder))
            {
                fs::write(self.vacant(path)?, content)?;
            }
        }
        for (name, content) in home_files(machine) {
            let moved = PLACES.iter().filter_map(|place| {
                Some(place.moved(&machine.repository)?.join(name.strip_prefix(place.default).ok()?))
            });
            for path in moved.chain([machine.home.join(name)]) {
                fs::write(self.vacant(&self.resolve(&path, machine))?, content)?;
            }
        }
        Ok(())
    }

    /// Where `path` leads in a run, which has only some of the machine's links.
    fn resolve(&self, path: &Path, machine: &Machine) -> PathBuf {
        let mut real = PathBuf::new();
        for part in path.parent().unwrap_or(path) {
            real.push(part);
            if machine.visible.links.contains_key(&real) || machine.visible.contains(&real) {
                real = real.canonicalize().unwrap_or(real);
            }
        }
        real.join(path.file_name().unwrap_or_default())
    }

    fn add_system_files(&self, machine: &Machine) -> io::Result<()> {
        let theirs = |path| fs::read_to_string(path).unwrap_or_default();
        let Self { user, uid, gid, .. } = self;
        let home = machine.home.display();
        let hostname = theirs("/proc/sys/kernel/hostname");
        for (path, content) in [
            (
                "/etc/passwd",
                format!("{user}:x:{uid}:{gid}::{home}:/bin/bash\n{}", theirs("/etc/passwd")),
            ),
            ("/etc/group", format!("{user}:x:{gid}:\n{}", theirs("/etc/group"))),
            ("/etc/hosts", format!("{HOSTS}127.0.0.1 {hostname}")),
            ("/etc/resolv.conf", RESOLV_CONF.into()),
        ] {
            fs::write(self.vacant(Path::new(path))?, content)?;
        }
        Ok(())
    }
}

/// Where a layer keeps `path`, if its overlays lie over the folders in `layout`.
pub fn place_in_layout(layout: &[PathBuf], path: &Path) -> PathBuf {
    let mut overlays = layout.iter().zip(1..);
    let inside = overlays.find_map(|(folder, n)| Some((n, path.strip_prefix(folder).ok()?)));
    let (number, rest) = inside.unwrap_or((0, relative(path)));
    Path::new(&number.to_string()).join(rest)
}

fn home_files(machine: &Machine) -> impl Iterator<Item = (&Path, &str)> {
    let settings = machine.settings.files.iter();
    let settings = settings.map(|(name, content)| (name.as_path(), content.as_str()));
    settings.chain([(Path::new(".gitconfig"), GIT_CONFIG)])
}

fn user_name() -> String {
    let uid = geteuid();
    let users = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let is_ours = |line: &&str| line.split(':').nth(2) == Some(&uid.to_string());
    let listed = users.lines().find(is_ours).and_then(|line| line.split(':').next());
    let name = listed.map(str::to_owned).or_else(|| env("USER")).filter(|_| !uid.is_root());
    name.unwrap_or_else(|| "proofrun".into())
}
