//! The hash that ties a record to the policy under which its evidence was gathered.
//!
//! It covers only the keys that can affect evidence, and only where they differ from their
//! defaults. A release can therefore add a key without voiding any stored pass.

use serde_json::{Map, Value, json};

use crate::model::policy::{
    Accept, Limits, Merge, MergeMethod, Policy, PolicyCheck, Report, Sandbox, Tasks,
};
use crate::model::project::Project;
use crate::model::sha256;

impl Policy {
    /// The hash for a new record. To test a stored one, use [`Self::has_hash`], not `==`.
    pub fn hash(&self) -> String {
        hash_json(evidence_settings(self))
    }

    /// Whether evidence that was stored with this hash was gathered under this policy's rules.
    pub fn has_hash(&self, stored: &str) -> bool {
        let settings = evidence_settings(self);
        let whole = as_first_hashed(self);
        // The first hash says nothing about a later key, so it holds only while none is set.
        let first_hash_holds = has_every_key(&whole, &settings);
        stored == hash_json(settings) || (first_hash_holds && stored == hash_json(whole))
    }
}

/// The keys that can affect evidence and are not at their defaults.
fn evidence_settings(policy: &Policy) -> Value {
    without_defaults(evidence_keys(policy), &evidence_keys(&Policy::default()))
}

/// Sorts every key of the policy into one of two kinds. These patterns must never use `..`, so
/// that a new key does not compile until it has been sorted.
///
/// A key that can change what is run, what a run can reach, or how its result is judged belongs in
/// the JSON. Bind any other key to `_`, and say why it cannot affect evidence.
#[deny(unused_variables)]
fn evidence_keys(policy: &Policy) -> Value {
    let Policy {
        build,
        setup,
        seed,
        teardown,
        env,
        cache,
        checks,
        projects,
        contract,
        risks,
        skip,
        health,
        version,
        base,
        sandbox: Sandbox { read, write, env: sandbox_env, hosts, services, docker },
        // The gate applies these itself, from the present policy, each time that it decides.
        protected: _,
        forks: _,
        evidence: _,
        accept: Accept { by_author: _ },
        merge:
            Merge {
                method: _,
                moved_base: _,
                only_labels: _,
                ignore_checks: _,
                hold_labels: _,
                stand_downs: _,
            },
        report: Report { pictures: _ },
        // A run that reaches a limit ends in an error. One that finished shows the same under any.
        limits: Limits { minutes: _, turns: _, tokens: _, dollars: _, dollars_per_pull: _ },
        // These are defaults for flags. A task keeps the agents that it started with.
        tasks: Tasks { writer: _, reviewer: _ },
    } = policy;
    json!({
        "build": build,
        "setup": setup,
        "seed": seed,
        "teardown": teardown,
        "env": env,
        "cache": cache,
        "checks": checks.iter().map(check_settings).collect::<Vec<_>>(),
        "projects": Map::from_iter(projects.iter().map(|(name, it)| (name.clone(), project_settings(it)))),
        "contract": contract,
        "risks": risks,
        "skip": skip,
        "health": health,
        "version": version,
        "base": base,
        "sandbox": {
            "read": read,
            "write": write,
            "env": sandbox_env,
            "hosts": hosts,
            "services": services,
            "docker": docker,
        },
    })
}

/// A check's keys that are not at their defaults. The same rule about `..` applies.
#[deny(unused_variables)]
fn check_settings(check: &PolicyCheck) -> Value {
    let keys = |check: &PolicyCheck| {
        let PolicyCheck { name, run, expect, exit, same, within, paths, timeout } = check;
        json!({
            "name": name,
            "run": run,
            "expect": expect,
            "exit": exit,
            "same": same,
            "within": within,
            "paths": paths,
            "timeout": timeout,
        })
    };
    without_defaults(keys(check), &keys(&PolicyCheck::default()))
}

/// The same for a project.
#[deny(unused_variables)]
fn project_settings(project: &Project) -> Value {
    let keys = |project: &Project| {
        let Project { paths, build, setup, seed, checks, contract } = project;
        let checks: Vec<_> = checks.iter().map(check_settings).collect();
        json!({"paths": paths, "build": build, "setup": setup, "seed": seed, "checks": checks, "contract": contract})
    };
    without_defaults(keys(project), &keys(&Project::default()))
}

/// The whole policy, as the first release hashed it. Stored records depend on this exact JSON, so
/// never add a key to it. If a field's type changes, convert it back to what is written here.
fn as_first_hashed(policy: &Policy) -> Value {
    let Policy { accept, merge, limits, sandbox, tasks, .. } = policy;
    // The default has since been narrowed, so that it covers no source file.
    let is_default = policy.skip == Policy::default().skip;
    let skip =
        if is_default { json!(["**/*.md", "**/*.rst", "LICENSE*"]) } else { json!(policy.skip) };
    let check =
        |check: &PolicyCheck| json!({"name": check.name, "run": check.run, "expect": check.expect});
    json!({
        "setup": policy.setup,
        "teardown": policy.teardown,
        "cache": policy.cache,
        "checks": policy.checks.iter().map(check).collect::<Vec<_>>(),
        "contract": policy.contract,
        "risks": policy.risks,
        "skip": skip,
        "protected": policy.protected,
        "health": policy.health,
        "base": policy.base,
        "forks": policy.forks,
        "evidence": policy.evidence,
        "accept": {"by-author": accept.by_author},
        "merge": {
            "method": merge.method.unwrap_or(MergeMethod::Squash),
            "hold-labels": merge.hold_labels,
            "stand-downs": merge.stand_downs,
        },
        "limits": {
            "minutes": limits.minutes,
            "turns": limits.turns,
            "dollars": limits.dollars,
            "dollars-per-pull": limits.dollars_per_pull,
        },
        "sandbox": {"read": sandbox.read, "write": sandbox.write, "env": sandbox.env},
        "tasks": {"writer": tasks.writer, "reviewer": tasks.reviewer},
    })
}

/// Removes each key, at any depth, whose value is the same in `defaults`.
fn without_defaults(value: Value, defaults: &Value) -> Value {
    let Value::Object(keys) = value else { return value };
    let mut changed = Map::new();
    for (key, value) in keys {
        let default = defaults.get(&key);
        if default != Some(&value) {
            changed.insert(key, without_defaults(value, default.unwrap_or(&Value::Null)));
        }
    }
    changed.into()
}

/// Whether `whole` has every key that `part` has, at any depth.
fn has_every_key(whole: &Value, part: &Value) -> bool {
    let within =
        |whole: Option<&Value>, part| whole.is_some_and(|whole| has_every_key(whole, part));
    match part {
        Value::Object(keys) => keys.iter().all(|(key, part)| within(whole.get(key), part)),
        Value::Array(items) => {
            items.iter().enumerate().all(|(at, part)| within(whole.get(at), part))
        }
        _ => true,
    }
}

fn hash_json(mut json: Value) -> String {
    json.sort_all_objects();
    sha256(json.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_key_counts_only_once_it_is_set() {
        let policy = Policy::parse(b"checks: [{name: a, run: b}]", "policy.yml").unwrap();
        let (whole, today) = (as_first_hashed(&policy), evidence_settings(&policy));
        for parent in ["", "/sandbox"] {
            let with_later_key = |policy: &Policy, value: &str| {
                let mut keys = evidence_keys(policy);
                keys.pointer_mut(parent).unwrap()["later"] = json!([value]);
                keys
            };
            let defaults = with_later_key(&Policy::default(), "default");
            let unset = without_defaults(with_later_key(&policy, "default"), &defaults);
            let set = without_defaults(with_later_key(&policy, "other"), &defaults);
            assert!(unset == today && has_every_key(&whole, &unset), "{unset}");
            assert!(set != today && !has_every_key(&whole, &set), "{set}");
        }
        assert!(!has_every_key(&whole, &json!({"checks": [{"name": "a", "later": 1}]})));
    }
}
