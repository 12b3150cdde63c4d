//! The root action, which routes an event through the four binaries.

use super::actions::{head, launch, pass, pass_secret};
use super::interface::{Interface, Interfaces};
use crate::Result;

const PLAN: &str = "verdict-gate plan";
const WARM: &str = "spawn warm";
const RESTORE: &str = "spawn restore";
/// The root action's inputs, besides those of `plan`.
const AGENT_INPUTS: [&str; 12] = [
    "agent",
    "agent-command",
    "agent-persona",
    "model",
    "reasoning-effort",
    "sandbox",
    "services",
    "workspace",
    "api-url",
    "api-address",
    "record-file",
    "artifacts-dir",
];
const RECORD_OUTPUTS: [&str; 5] = ["record", "record-file", "outcome", "artifacts", "page"];
/// Each step's value replaces the one before, so that a job which stops at any step tells the gate
/// what it has cost. The plan's is a receipt for nothing.
const RECORD: &str = "steps.link.outputs.record || steps.deliver.outputs.record || \
    steps.spawn.outputs.record || steps.plan.outputs.receipt";
const PLAN_OUTPUTS: [&str; 4] = ["action", "reason", "slug", "ref"];

/// A step that follows the plan.
struct Step {
    id: &'static str,
    name: &'static str,
    condition: &'static str,
    binary: &'static str,
    /// The flags that it always has, each after a space.
    flags: &'static str,
}

const STEPS: [Step; 3] = [
    Step {
        id: "kill",
        name: "End the verifier",
        condition: "steps.plan.outputs.action == 'kill'",
        binary: "kill",
        flags: "",
    },
    Step {
        id: "deliver",
        name: "Wake the verifier, if there is one",
        condition: "steps.plan.outputs.action == 'verify' && steps.plan.outputs.force-new != 'true'",
        binary: "queue-add",
        flags: " --preempt true --tolerate-not-running true --wait true --record-is-success true",
    },
    Step {
        id: "spawn",
        name: "Start a verifier",
        condition: "steps.plan.outputs.action == 'verify' && steps.deliver.outputs.delivered != 'true'",
        binary: "spawn",
        flags: " --force-new true --on-idle sleep --record-is-success true",
    },
];

/// Both ends must give the Actions cache the same path.
const ARCHIVE: &str = "proofrun-build.tar.zst";
const CACHE_RELEASE: &str = "27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5";

const UPLOAD: &str = "    - name: Keep the screenshots and other artifacts
      if: steps.deliver.outputs.artifacts || steps.spawn.outputs.artifacts
      # A full quota, or a server without this action, must not cost the verdict.
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: proofrun-${{ steps.plan.outputs.slug }}-${{ github.run_attempt }}
        path: ${{ steps.deliver.outputs.artifacts || steps.spawn.outputs.artifacts }}
        overwrite: true
";

/// An artifact that is not zipped has its file's name, which must be the only such one in the run.
const UPLOAD_PAGE: &str = r#"    - id: named
      name: Name the report page
      if: steps.deliver.outputs.page || steps.spawn.outputs.page
      continue-on-error: true
      shell: bash
      run: cp "$PAGE" "$RUNNER_TEMP/$NAME" && echo "name=$NAME" >>"$GITHUB_OUTPUT"
      env:
        PAGE: ${{ steps.deliver.outputs.page || steps.spawn.outputs.page }}
        NAME: proofrun-${{ steps.plan.outputs.slug }}-${{ github.run_attempt }}.html
    - id: upload
      name: Keep the report page
      if: steps.named.outputs.name
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.named.outputs.name }}
        path: ${{ runner.temp }}/${{ steps.named.outputs.name }}
        archive: false
        overwrite: true
    - id: link
      name: Link the record to the report page
      if: steps.upload.outputs.artifact-id
      continue-on-error: true
"#;
const LINK_ENV: &str = "        PROOFRUN_INPUT_RECORD: ${{ steps.deliver.outputs.record || steps.spawn.outputs.record }}
        PROOFRUN_INPUT_UPLOADED_AS: ${{ steps.upload.outputs.artifact-id }}
";

pub fn interface(all: &Interfaces) -> Result<Interface> {
    let plan = all.get(PLAN)?;
    let spawn = all.get("spawn")?;
    let mut inputs = pick(&spawn.inputs, &AGENT_INPUTS, |input| &input.name)?;
    inputs.extend(plan.public_inputs().filter(|it| !AGENT_INPUTS.contains(&&*it.name)).cloned());
    let mut outputs = pick(&spawn.outputs, &RECORD_OUTPUTS, |output| &output.name)?;
    outputs.extend(pick(&plan.outputs, &PLAN_OUTPUTS, |output| &output.name)?);
    outputs.extend(pick(&all.get(WARM)?.outputs, &["build"], |output| &output.name)?);
    Ok(Interface {
        name: "proofrun".into(),
        about: "Run a pull request's software, and record whether it was seen to work".into(),
        secrets: [&spawn.secrets[..], &plan.secrets].concat(),
        inputs,
        outputs,
        subcommands: Vec::new(),
    })
}

fn pick<T: Clone>(from: &[T], names: &[&str], name_of: fn(&T) -> &str) -> Result<Vec<T>> {
    let find = |name| from.iter().find(|item| name_of(item) == name).cloned();
    let missing = |name| format!("the root action needs `{name}`, which is gone").into();
    names.iter().map(|&name| find(name).ok_or_else(|| missing(name))).collect()
}

pub fn action(all: &Interfaces, router: &Interface) -> Result<String> {
    let plan = all.get(PLAN)?;
    let mut yaml = head(router, output_expression);
    yaml += "    # The only step that has the GitHub token. It runs none of the change's code.\n";
    yaml += "    - id: plan\n      name: Read the event\n";
    yaml += &launch("launch", PLAN, &env(plan, router, &[], ""));
    let planned: Vec<_> = plan.outputs.iter().map(|output| output.name.as_str()).collect();
    yaml += &saved_build_steps(all, router, &planned)?;
    for Step { id, name, condition, binary, flags } in STEPS {
        yaml += &format!("    - id: {id}\n      name: {name}\n      if: {condition}\n");
        let mut env = env(all.get(binary)?, router, &planned, flags);
        if binary != "kill" {
            // The policy's `sandbox.env` can then pass a protected preview's headers to checks.
            env.extend(
                plan.secrets.iter().filter(|it| it.name == "preview-headers").map(pass_secret),
            );
        }
        yaml += &launch("launch", &format!("{binary}{flags}"), &env);
    }
    Ok(yaml + UPLOAD + UPLOAD_PAGE + &launch("launch", "verdict-gate page", LINK_ENV))
}

/// The steps that save a build of the default branch, and those that restore one.
fn saved_build_steps(all: &Interfaces, router: &Interface, planned: &[&str]) -> Result<String> {
    let run = |command: &str, flag: &str| -> Result<String> {
        let flags = format!(" --{flag} \"$RUNNER_TEMP/{ARCHIVE}\"");
        let env = env(all.get(command)?, router, planned, &flags);
        Ok(launch("launch", &format!("{command}{flags}"), &env))
    };
    Ok([
        "    - id: warm\n      name: Build the default branch\n",
        "      if: steps.plan.outputs.action == 'warm'\n",
        &run(WARM, "save")?,
        &cache_step("Save the build", "save", "steps.warm.outputs.build"),
        &cache_step("Download the saved build", "restore", "steps.plan.outputs.build"),
        &format!(
            "      env:
        # A pull request can forge an entry, which tar would unpack to any path that it names.
        TAR_OPTIONS: --to-command='cat >\"$RUNNER_TEMP/{ARCHIVE}\"'
"
        ),
        "    - name: Restore the saved build\n      if: steps.plan.outputs.build\n",
        "      continue-on-error: true\n",
        &run(RESTORE, "archive")?,
    ]
    .concat())
}

/// A step of `actions/cache`. `build` is the expression that names the saved build.
fn cache_step(name: &str, action: &str, build: &str) -> String {
    format!(
        "    - name: {name}
      if: {build}
      continue-on-error: true
      uses: actions/cache/{action}@{CACHE_RELEASE}
      with:
        key: proofrun-${{{{ {build} }}}}
        path: ${{{{ runner.temp }}}}/{ARCHIVE}
"
    )
}

/// Where one of the root action's outputs comes from.
fn output_expression(name: &str) -> String {
    if PLAN_OUTPUTS.contains(&name) {
        format!("steps.plan.outputs.{name}")
    } else if name == "record" {
        RECORD.into()
    } else if name == "build" {
        "steps.warm.outputs.build".into()
    } else {
        format!("steps.deliver.outputs.{name} || steps.spawn.outputs.{name}")
    }
}

/// Gives a step what it takes of the plan's outputs, and then of the action's inputs.
fn env(step: &Interface, router: &Interface, planned: &[&str], flags: &str) -> String {
    let mut env: String = step.secrets.iter().map(pass_secret).collect();
    for name in step.inputs.iter().map(|input| input.name.as_str()) {
        if flags.contains(&format!("--{name} ")) {
            continue;
        }
        if planned.contains(&name) {
            env += &pass(name, "steps.plan.outputs");
        } else if router.takes(name) {
            env += &pass(name, "inputs");
        }
    }
    env
}
