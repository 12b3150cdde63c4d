//! What this machine needs in order to verify a change.

use std::path::Path;
use std::process::{Command, Stdio};

use proofrun_core::agent::murmur::Client;
use proofrun_core::git::Git;
use proofrun_core::http;
use proofrun_core::model::agent_kind::{API_KEY_VARIABLE, AgentKind, word};
use proofrun_core::model::record::{Outcome, Standing};
use proofrun_core::model::{Slug, text, wording};
use proofrun_core::os::{env, files, places};
use proofrun_core::{Error, OrFail, Result};
use serde_json::json;

use super::args::Doctor;
use super::finding::{Finding, Level};

const OLDEST_GIT: [u32; 2] = [2, 39];

pub fn git(_: &Doctor) -> Result<Vec<Finding>> {
    let version = Git::at(".").text(&["version"])?;
    let numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    if numbers.take(2).lt(OLDEST_GIT) {
        return Err(Error::input(format!("{version} is too old"), "install git 2.39 or later"));
    }
    let mut findings = vec![Finding::ok(version)];
    if Git::here()?.text(&["rev-parse", "--is-shallow-repository"])? == "true" {
        findings.push(Level::Warning.finding(
            "this clone is shallow, so a change's merge base may be missing",
            "run `git fetch --unshallow`",
        ));
    }
    Ok(findings)
}

/// Verifies a change in a scratch repository, with one check that reaches for a file beside it.
pub fn sandbox(doctor: &Doctor) -> Result<Vec<Finding>> {
    let scratch = files::scratch()?;
    let [repository, outside, policy, record] =
        ["repository", "outside", "policy.yml", "record.json"].map(|it| scratch.path().join(it));
    files::make_private(&repository)?;
    let git = Git::at(&repository);
    git.text(&["init", "--quiet", "--template="])?;
    let base = git.scratch_commit(&git.working_tree(&[])?, &[], "Base")?;
    files::replace(&repository.join("inside.txt"), "confined")?;
    let head = git.scratch_commit(&git.working_tree(&[])?, &[&base], "Head")?;
    files::replace(&outside, "")?;
    let quoted = outside.to_string_lossy().replace('\'', r"'\''");
    let run = format!(
        "! cat '{quoted}' && {{ echo >>'{quoted}' || true; }} && touch new && cat inside.txt"
    );
    let check = json!({"name": "confined", "run": run, "expect": ["confined"]});
    files::store(&policy, &json!({"base": false, "checks": [check]}))?;

    let mut spawn = Command::new(places::binary("proofrun-spawn")?);
    spawn.args(["--agent", "none", "--base", base.as_str(), "--head", head.as_str()]);
    spawn.args(["--sandbox", &doctor.sandbox]);
    spawn.arg("--policy").arg(&policy).arg("--record-file").arg(&record);
    spawn.arg("--artifacts-dir").arg(scratch.path().join("artifacts"));
    // The trial gets no workflow variables, so it cannot read this job's event or write its outputs.
    let kept = ["PATH", "HOME", "TMPDIR", "RUNNER_TEMP", "XDG_CACHE_HOME"];
    spawn.env_clear().envs(kept.into_iter().filter_map(|name| Some((name, env(name)?))));
    spawn.env("PROOFRUN_STATE_DIR", scratch.path().join("state")).current_dir(&repository);
    let ran = spawn.stdin(Stdio::null()).output().or_fail("run proofrun-spawn")?;

    let Ok(record) = files::read_record(&record) else {
        let said = text::one_line(&String::from_utf8_lossy(&ran.stderr), 1000);
        return Err(Error::system(format!("a trial run gave no record: {said}")));
    };
    // In a run with namespaces the write succeeds, to a file of the run's own.
    let is_unwritten = outside.metadata().is_ok_and(|about| about.len() == 0);
    match &record.outcome {
        Outcome::Error(error) => Err(error.clone()),
        _ if record.standing() == Standing::Pass && is_unwritten => {
            Ok(vec![Finding::ok("a trial command could use its checkout, and no file beside it")])
        }
        _ => Err(Error::input(
            format!("a trial command was not confined: {}", wording::summary(&record)),
            "use Linux with Landlock, and a temporary folder outside the system's own folders",
        )),
    }
}

pub fn agent(doctor: &Doctor) -> Result<Vec<Finding>> {
    if let Some(target) = doctor.backend.murmur()? {
        Client::connect(&target)?.status(&Slug::nearest("proofrun-doctor"))?;
        return Ok(vec![Finding::ok(format!("Murmur answers for `{}`", target.workspace))]);
    }
    let kind = doctor.agent.unwrap_or_default();
    if kind == AgentKind::Api {
        return api();
    }
    let Some(sources) = kind.login() else {
        return Ok(vec![Finding::ok(format!("`{}` needs no CLI or login", word(kind)))]);
    };
    let key = sources.keys.into_iter().find(|name| env(name).is_some()).or(sources.delegated_to());
    let login = match (key, sources.stored()) {
        (Some(name), _) => Finding::ok(format!("{name} is set")),
        (None, Some(file)) => Finding::ok(format!("there is a login in {}", file.display())),
        (None, None) => Level::Warning.finding(
            "there is no key or login here, so only the policy's checks can run on this machine",
            format!("set PROOFRUN_API_KEY, or log in with `{}`", sources.command),
        ),
    };
    Ok(vec![cli(&word(kind)), login])
}

/// No model is called, so this costs nothing.
fn api() -> Result<Vec<Finding>> {
    let url = http::model_server()?;
    let key = [API_KEY_VARIABLE, "OPENAI_API_KEY"].into_iter().find(|name| env(name).is_some());
    if key.is_some() {
        http::may_send_model_key(&url)?;
    }
    let server = format!("OPENAI_BASE_URL is at {}", url.origin().ascii_serialization());
    let key = match key {
        Some(name) => Finding::ok(format!("{name} is set")),
        None if http::is_loopback(url.as_str()) => Finding::ok("a local server may need no key"),
        None => Level::Warning
            .finding("there is no key for that server", "if it needs one, set PROOFRUN_API_KEY"),
    };
    Ok(vec![Finding::ok(server), key])
}

fn cli(name: &str) -> Finding {
    let mut version = Command::new(name);
    match version.arg("--version").current_dir(Path::new("/")).stdin(Stdio::null()).output() {
        Ok(ran) if ran.status.success() => {
            let version = text::one_line(&String::from_utf8_lossy(&ran.stdout), 100);
            Finding::ok(format!("`{name}` is on PATH: {version}"))
        }
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Finding::ok(format!(
            "`{name}` is not on PATH, so a pinned one is installed when needed"
        )),
        _ => Level::Problem.finding(
            format!("`{name}` is on PATH, but `{name} --version` fails"),
            "reinstall it, or take it off PATH so that proofrun installs its own",
        ),
    }
}
