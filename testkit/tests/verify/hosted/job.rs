//! A job on a machine that is laid out like one of GitHub's hosted runners.
//!
//! Each step has mount and process namespaces of its own, in which the world's `machine` folder
//! supplies `/etc`, `/home`, `/opt` and `/tmp`. It runs as the user `runner`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use testkit::http::{Response, Server};
use testkit::{Cmd, Run, World, bin_dir, json};

/// The password of every login on the machine.
pub const PASSWORD: &str = "HIDDEN-8c1f";

const LAY_OUT: &str = r#"
mkdir -p machine/{tmp,opt/hostedtoolcache,home/mirror,home/runner/work/{_temp,app/app}}
find /etc ! -perm -o+r -prune -o -print0 | tar -c --null --no-recursion -T - 2>/dev/null | tar -xC machine
cp --remove-destination /etc/{hosts,resolv.conf} machine/etc
sed -i '/^runner:/d; /:x:1001:/d' machine/etc/{passwd,group}
echo runner:x:1001:1001::/home/runner:/bin/bash >>machine/etc/passwd
echo runner:x:1001: >>machine/etc/group
cp home/.gitconfig machine/home/runner
chmod 1777 machine/tmp
chmod 777 machine/opt machine/opt/hostedtoolcache machine/home/mirror
chmod 750 machine/home/runner
((EUID)) || chown -R 1001:1001 machine/home/runner
"#;

const ENTER: &str = r#"
for folder in etc home opt tmp; do mount --no-mtab --bind machine/$folder /$folder; done
[[ ! -d machine/var ]] || mount --no-mtab --bind machine/var /var
cd /home/runner/work/app/app
"$@"
"#;

const PROFILE: &str = "export HOME=/home/runner USER=runner LANG=C.UTF-8 CI=true
export XDG_CONFIG_HOME=$HOME/.config GITHUB_WORKSPACE=$PWD RUNNER_WORKSPACE=$HOME/work/app
export RUNNER_TEMP=$HOME/work/_temp RUNNER_TOOL_CACHE=/opt/hostedtoolcache
export PATH=$HOME/.local/bin:/opt/proofrun:/usr/local/bin:/usr/bin:/bin
export PROOFRUN_STATE_DIR=$RUNNER_TEMP/proofrun
";

pub struct Job {
    world: World,
    /// Bash that starts each step, as `GITHUB_ENV` and `GITHUB_PATH` would.
    profile: String,
    requests: Arc<Mutex<Vec<String>>>,
    mirror: Server,
}

impl Job {
    /// Steps have the mirror's address as `$MIRROR`, and with a login as `$LOGIN_MIRROR`. It serves
    /// the files in `/home/mirror`.
    pub fn new() -> Self {
        let (world, requests) = (World::new(), Arc::<Mutex<Vec<String>>>::default());
        world.sh(LAY_OUT).exits(0);
        let (folder, log) = (world.path("machine/home/mirror"), requests.clone());
        let mirror = Server::start(move |request| {
            let path = request.path.split('?').next()?.trim_start_matches('/');
            log.lock().unwrap().push(path.to_owned());
            let page = fs::read(folder.join(path).join("index.html"));
            let page = page.map(|page| Response::new(200, "text/html", page));
            let file = fs::read(folder.join(path));
            let file = file.map(|file| Response::new(200, "application/octet-stream", file));
            Some(page.or(file).unwrap_or_else(|_| Response::new(404, "text/plain", "")))
        });
        let url = mirror.url();
        let login = url.replace("//", &format!("//me:{PASSWORD}@"));
        let own = format!("MIRROR={url} LOGIN_MIRROR={login} PASSWORD={PASSWORD}\n");
        let job = Self { world, profile: PROFILE.to_owned() + &own, requests, mirror };
        job.provide(&bin_dir().join("proofrun-spawn"), "/opt/proofrun/proofrun-spawn");
        job.step("git init -q");
        job
    }

    pub fn mirror(&self) -> String {
        self.mirror.url()
    }

    /// Copies in a tool as the image has them: another user's, and open to all.
    pub fn provide(&self, source: &Path, target: &str) -> &Self {
        let copy =
            r#"mkdir -p "${1%/*}"; cp -RTH --reflink=auto "$0" "$1"; chmod -R a+rwX machine/opt"#;
        self.world.sh(copy).arg(source).arg(format!("machine{target}")).exits(0);
        self
    }

    /// Writes a file as the machine's administrator.
    pub fn configure(&self, path: &str, content: &str) -> &Self {
        self.world.write(format!("machine{path}"), content);
        self
    }

    /// Changes a file's mode as the machine's administrator.
    pub fn set_mode(&self, path: &str, mode: u32) -> &Self {
        self.world.sh(&format!("chmod {mode:o} machine{path}")).exits(0);
        self
    }

    /// Gives the machine a `/var` with only these folders in it.
    pub fn own_var(&self, folders: &str) -> &Self {
        for folder in folders.split(' ') {
            self.world.mkdir(format!("machine/var/{folder}"));
        }
        self
    }

    /// Sets variables for later steps, as in `A=1 PATH=/a:$PATH`.
    pub fn export(&mut self, assignments: &str) -> &Self {
        self.profile += &format!("export {assignments}\n");
        self
    }

    pub fn command(&self, script: &str) -> Cmd {
        let (enter, become_runner) = if rustix::process::geteuid().is_root() {
            ("", "setpriv --reuid=1001 --regid=1001 --clear-groups")
        } else {
            ("--map-root-user", "unshare --map-user=1001 --map-group=1001")
        };
        let unshare = self.world.command("unshare").args(enter.split_whitespace());
        unshare
            .args(["--mount", "--pid", "--kill-child", "--mount-proc", "bash", "-ec", ENTER, "-"])
            .args(become_runner.split(' '))
            .args(["env", "-i", "/bin/bash", "-eo", "pipefail", "-c"])
            .arg(self.profile.clone() + script)
            .limit(Duration::from_secs(540))
    }

    /// Runs bash in the workspace. It must succeed.
    #[track_caller]
    pub fn step(&self, script: &str) -> Run {
        self.command(script).exits(0)
    }

    /// Writes a file as `runner`. Bash expands the path.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        self.command(&format!("install -Dm644 /dev/stdin {path}")).stdin(content).exits(0);
        self
    }

    /// Commits the project with this `policy`, and starts a change. Runs reach only the mirror.
    pub fn commit(&self, policy: &testkit::Value) -> &Self {
        let mut policy = policy.clone();
        policy["sandbox"] = json!({"hosts": []});
        self.write(".proofrun/policy.yml", policy.to_string());
        self.step("git add -A; git commit -qm Start; git checkout -qb change");
        self
    }

    /// The paths that the mirror was asked for since this was last called.
    pub fn downloads(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// Verifies what is committed, and asserts that the machine is as it was.
    #[track_caller]
    pub fn verify(&self, mode: &str) -> Run {
        let before = self.files();
        let spawn = format!("proofrun-spawn --agent none --base main --sandbox {mode}");
        let run = self.command(&spawn).run();
        let changed = Vec::from_iter(&before ^ &self.files());
        assert!(changed.is_empty(), "a run changed the machine: {changed:#?}\n{}", run.text());
        run
    }

    /// Every file but proofrun's own, with all that a write would change. Git refreshes the time of
    /// an object that it would otherwise write again.
    fn files(&self) -> BTreeSet<String> {
        let list = r"cd machine; find . \( -path '*/_temp/proofrun*' -o -path './tmp/proofrun-*' -o -path '*/.cache/proofrun' \) -prune \
            -o \( -type d -o -path '*/.git/objects/*' \) -printf '%p %m\n' -o -printf '%p %m %s %C@\n'";
        self.step("mkdir -p ~/.cache");
        self.world.sh(list).exits(0).stdout.lines().map(str::to_owned).collect()
    }

    /// Asserts that `check` prints `tiny N` after `build`, where N is in the file `version`. That is
    /// first done by hand with 1, and then with 2 in a run of each of the `modes`.
    #[track_caller]
    pub fn works(&self, modes: &[&str], build: &str, check: &str) {
        self.works_after_setup(modes, build, "true", check);
    }

    #[track_caller]
    pub fn works_after_setup(&self, modes: &[&str], build: &str, setup: &str, check: &str) {
        // The pattern is not the password itself, which the policy would then hold.
        let (start, end) = PASSWORD.split_at(1);
        let logins = format!("grep -rIls --exclude-dir=.rustup '[{start}]{end}' ~ || true");
        let checks = [
            json!({"name": "works", "run": check, "expect": ["tiny 2"]}),
            json!({"name": "has no login", "run": format!("! {{ env; {logins}; }} | grep -e '^/' -e '[{start}]{end}'")}),
        ];
        self.write("version", "1");
        self.commit(&json!({"build": build, "setup": setup, "checks": checks, "base": false}));
        self.step(&format!("({build}\n)\n{setup}\n{check}")).says("tiny 1");
        self.step("git checkout -q .; printf 2 >version; git commit -qm 'Need version 2' version");
        // What was installed stays in the workspace, as it would under a `.gitignore`.
        self.write(".git/info/exclude", "*");
        for mode in modes {
            self.verify(mode).exits(0);
        }
    }
}

pub const BOTH_MODES: &[&str] = &["true", "files"];
/// For a tool that writes to `/tmp` or to its own installation.
pub const NAMESPACES: &[&str] = &["true"];
