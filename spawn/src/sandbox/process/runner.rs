//! The process that enters the sandbox and starts each of a processes's commands.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use proofrun_core::{OrFail, Result};
use rustix::process::{
    DumpableBehavior, Pid, PidfdFlags, Signal, kill_process_group, pidfd_open,
    set_dumpable_behavior,
};

use super::landlock;
use super::message::{self, Ending, Job, Setup};

const MAX_ENV_FILE: u64 = 1024 * 1024;

/// Stdin is a socket: first a [`Setup`], then one [`Job`] at a time.
pub fn main() -> Result<()> {
    let socket = io::stdin();
    let Some((setup, _)) = message::receive::<Setup>(&socket).or_fail("read the setup")? else {
        return Ok(());
    };
    // Commands share this process's sandbox, and could otherwise take its socket.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).or_fail("guard the runner")?;
    let confined = setup.grants.as_ref().map_or(Ok(()), landlock::confine);
    message::send(&socket, &confined, &[]).or_fail("answer")?;
    confined?;
    while let Some((job, streams)) = message::receive(&socket).or_fail("read a command")? {
        let ending: Ending = run(&setup, &job, streams).map_err(|error| error.to_string());
        message::send(&socket, &ending, &[]).or_fail("answer")?;
    }
    Ok(())
}

fn run(setup: &Setup, job: &Job, streams: Vec<OwnedFd>) -> io::Result<Option<i32>> {
    let (Ok([stdin, stdout, stderr]), [program, args @ ..]) =
        (<[_; 3]>::try_from(streams), &job.argv[..])
    else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let mut added = Vec::new();
    if let Some(file) = setup.env_file.as_ref().and_then(|path| File::open(path).ok()) {
        file.take(MAX_ENV_FILE).read_to_end(&mut added)?;
    }
    let mut child = Command::new(program)
        .args(args)
        .current_dir(&setup.folder)
        .env_clear()
        .envs(&setup.env)
        .envs(assignments(&String::from_utf8_lossy(&added)))
        .envs(job.env.iter().cloned())
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .process_group(0)
        .spawn()?;

    let pid = Pid::from_child(&child);
    let exited = pidfd_open(pid, PidfdFlags::empty())?;
    let in_time = message::ready(&exited, job.limit);
    if !in_time {
        let _ = kill_process_group(pid, Signal::INT);
        message::ready(&exited, job.grace);
        let _ = kill_process_group(pid, Signal::KILL);
        let _ = child.kill();
    }
    let status = child.wait()?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).filter(|_| in_time))
}

/// `NAME=value` lines, and `NAME<<END` blocks.
fn assignments(text: &str) -> Vec<(&str, String)> {
    let (mut lines, mut found) = (text.lines(), Vec::new());
    while let Some(line) = lines.next() {
        match (line.split_once('='), line.split_once("<<")) {
            (_, Some((name, end))) if !name.contains('=') => {
                let body: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
                found.push((name, body.join("\n")));
            }
            (Some((name, value)), _) => found.push((name, value.to_owned())),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_env_file_reads_like_githubs() {
        let found = super::assignments("A=1=2\r\n\nB<<END\nx\ny=z\nEND\nC=a<<b\n");
        let expected = [("A", "1=2"), ("B", "x\ny=z"), ("C", "a<<b")];
        assert_eq!(found, expected.map(|(name, value)| (name, value.to_owned())));
    }
}
