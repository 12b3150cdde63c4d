//! Asks the machine's package tools where their registries are.
//!
//! A company's DNS may point a public registry's name at a private mirror. No setting shows that,
//! so the name has to come from the tool.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use proofrun_core::http;
use proofrun_core::model::network::Endpoint;
use proofrun_core::os::places;
use rustix::process::{Pid, Signal};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_OUTPUT: u64 = 64 * 1024;

/// Each command, and the text after which the first URL that it prints is its registry.
/// None of them uses the network.
const QUESTIONS: [(&str, &[&str], &str); 4] = [
    ("npm", &["config", "get", "registry", "--no-update-notifier"], ""),
    ("pip3", &["download", "--help"], "--index-url <url>"),
    ("go", &["env", "GOPROXY"], ""),
    ("gem", &["sources", "--list"], ""),
];

/// `path` is a `PATH` with no folder that a change could have filled.
pub fn ask_tools(path: &str) -> Vec<Endpoint> {
    std::thread::scope(|scope| {
        let asking = QUESTIONS.map(|(program, args, marker)| {
            scope.spawn(move || first_url(&output(program, args, path)?, marker))
        });
        let answers = asking.into_iter().filter_map(|thread| thread.join().ok()?);
        answers.chain(cargo_registries().unwrap_or_default()).collect()
    })
}

/// Cargo has no command that prints its registry, but it keeps each index that it has used in a
/// folder named `HOST-HASH`.
fn cargo_registries() -> Option<Vec<Endpoint>> {
    let folders = std::fs::read_dir(places::home()?.join(".cargo/registry/index")).ok()?;
    let endpoint = |folder: std::fs::DirEntry| {
        format!("{}:443", folder.file_name().to_str()?.rsplit_once('-')?.0).parse().ok()
    };
    Some(folders.flatten().filter_map(endpoint).collect())
}

/// Runs in `/` with a cleared environment, so that no file of the repository has a say.
fn output(program: &str, args: &[&str], path: &str) -> Option<String> {
    let mut command = Command::new(program);
    command.args(args).current_dir("/").env_clear().env("PATH", path).env("COLUMNS", "1000");
    command.envs(places::home().map(|home| ("HOME", home))).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let (stdout, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || {
        let mut text = String::new();
        if stdout.take(MAX_OUTPUT).read_to_string(&mut text).is_ok() {
            let _ = sender.send(text);
        }
    });
    let text = receiver.recv_timeout(TIMEOUT).ok();
    let _ = rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.wait();
    text
}

fn first_url(output: &str, marker: &str) -> Option<Endpoint> {
    let (_, rest) = output.split_once(marker)?;
    let mut words = rest.split(|letter: char| letter.is_whitespace() || ",|()".contains(letter));
    words.find_map(|word| http::endpoint(word).ok())
}
