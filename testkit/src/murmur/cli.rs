//! The `murmur` CLI, and a `docker` that has its image. Each is a script that hands its
//! environment and arguments to the fake, and prints what comes back.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::service::{Refusal, Service};
use super::{Call, Outage};

const IMAGE: &str = "ghcr.io/prassoai/murmur-cli:v319.2@sha256:";

/// An exit code, stdout and stderr.
type Printed = (u8, String, String);

pub fn script(url: &str, program: &str) -> String {
    format!(
        r#"{{ env -0; printf '%s\0' '' {program} "$@"; }} |
  curl -sS --noproxy '*' -H Expect: --data-binary @- {url}/program | {{
  read -r code; IFS= read -r stdout; printf %s "$stdout"; cat >&2; exit "${{code:-99}}"
}}"#
    )
}

pub fn serve(service: &mut Service, body: &[u8]) -> String {
    let body = String::from_utf8_lossy(body);
    let (env, words) = body.split_once("\0\0").unwrap();
    let pairs = env.split('\0').filter_map(|pair| pair.split_once('='));
    let env: BTreeMap<_, _> = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    let words: Vec<_> = words.split_terminator('\0').collect();
    let argv = words.iter().map(|&word| word.to_owned()).collect();
    let call = Call { argv, env, ..Call::default() };
    let (code, stdout, stderr) = match words[0] {
        "docker" => docker(service, &words[1..], call),
        _ => murmur(service, &words[1..], call),
    };
    format!("{code}\n{stdout}\n{stderr}")
}

fn docker(service: &mut Service, words: &[&str], mut call: Call) -> Printed {
    let (mut words, mut passed) = (words.strip_prefix(&["run", "--rm"]).unwrap_or(&[]), vec![]);
    while let ["-e", name, rest @ ..] = words {
        passed.push(*name);
        words = rest;
    }
    call.env.retain(|name, _| passed.contains(&&**name));
    match words {
        [image, words @ ..] if image.starts_with(IMAGE) => {
            let (code, stdout, stderr) = murmur(service, words, call);
            (code, stdout, format!("Unable to find image '{image}' locally\n{stderr}"))
        }
        _ => (125, String::new(), "docker: Error response from daemon: not found\n".into()),
    }
}

fn murmur(service: &mut Service, words: &[&str], mut call: Call) -> Printed {
    let Some((name, arguments)) = parse(words) else {
        return (2, String::new(), format!("murmur: bad usage: {words:?}\n"));
    };
    let key = call.env.get("MURMUR_API_KEY").cloned().unwrap_or_default();
    (call.name, call.arguments) = (name.to_owned(), arguments.clone());
    service.calls.push(call);
    let down = || Err(Refusal("Unavailable", "connection reset".into()));
    let outcome = match service.outage(name) {
        Some(Outage::Busy) => Err(Refusal("ResourceExhausted", "slow down".into())),
        Some(Outage::Down) => down(),
        Some(Outage::ReplyLost) => service.run(name, &key, &arguments).and(down()),
        None => service.run(name, &key, &arguments),
    };
    match outcome {
        Err(Refusal(code, message)) => {
            let stderr = format!("murmur: {name}: rpc error: code = {code} desc = {message}\n");
            (1, String::new(), stderr)
        }
        // A wait succeeds at RUNNING, its documented target, and times out before that.
        Ok(status) if name == "wait" && status["phase"] == "PHASE_STARTING" => {
            (1, String::new(), "wait timed out after 1s (phase STARTING)\n".into())
        }
        Ok(status) if matches!(name, "wait" | "status") => (0, status.to_string(), String::new()),
        Ok(_) => (0, "{}".into(), String::new()),
    }
}

/// The call and its arguments, by their MCP names.
fn parse(words: &[&str]) -> Option<(&'static str, Map<String, Value>)> {
    let spawn = "agent out on-idle force-new model reasoning-effort purpose output-schema tag";
    let (name, known, operands, words) = match words {
        ["spawn", "--json", rest @ ..] => ("spawn", spawn, 2, rest),
        ["queue", "add", "--json", rest @ ..] => {
            ("queue_add", "preempt agent model reasoning-effort", 2, rest)
        }
        ["wait", "--json", rest @ ..] => ("wait", "timeout", 1, rest),
        ["status", "--json", rest @ ..] => ("status", "", 1, rest),
        ["kill", "--json", rest @ ..] => ("kill", "", 1, rest),
        _ => return None,
    };
    let (flags, rest) = words.split_at(words.iter().position(|word| *word == "--")?);
    let named = ["slug", "description"].into_iter().zip(&rest[1..]);
    let mut arguments: Map<_, _> = named.map(|(name, text)| (name.into(), json!(text))).collect();
    for flag in flags {
        let (flag, value) = flag.strip_prefix("--")?.split_once('=')?;
        known.split(' ').chain(["workspace"]).find(|known| *known == flag)?;
        let value = match flag {
            "tag" => {
                arguments.entry("tags").or_insert(json!([])).as_array_mut()?.push(value.into());
                continue;
            }
            "force-new" | "preempt" if !value.parse().ok()? => continue,
            "force-new" | "preempt" => json!(true),
            _ if value.is_empty() => continue,
            "on-idle" => json!(value.replace('-', "_")),
            _ => json!(value),
        };
        arguments.insert(flag.replace('-', "_"), value);
    }
    (rest.len() == operands + 1).then_some((name, arguments))
}
