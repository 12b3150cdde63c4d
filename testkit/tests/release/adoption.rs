//! What a new user is handed: the workflow that `init` writes, the schemas and the completions.

use std::fs;

use testkit::runner::ACTION;
use testkit::{Value, World, json, project_root};

use crate::fixture::NAMES;

/// actionlint does not know `cache-mode` yet.
const ACTIONLINT: &str = "actionlint -ignore 'unexpected key \"cache-mode\"'";

#[test]
fn the_workflow_that_init_writes_passes_the_linters_with_their_default_settings() {
    let world = World::new();
    let shop = world.add_tool("actionlint").add_tool("shellcheck").add_tool("zizmor").shop();
    shop.verdict_gate().args(["init", "--action", ACTION]).exits(0);
    shop.sh(&format!("{ACTIONLINT} -verbose")).exits(0).says("Found total 0 errors");
    shop.sh("zizmor --offline --strict-collection .github").exits(0).says("No findings");
}

/// actionlint checks inputs and outputs only for an action that it can read.
#[test]
fn the_example_workflows_use_only_inputs_and_outputs_that_the_actions_have() {
    let world = World::new();
    let repo = world.add_tool("actionlint").repo("repo");
    let copy = "mkdir -p \"$0/proofrun\"; cp --parents action.yml */action.yml \"$0/proofrun\"";
    world.sh(copy).arg(repo.path()).cwd(project_root()).exits(0);
    for file in fs::read_dir(project_root().join("examples/workflows")).unwrap().flatten() {
        let yaml = world.read(file.path()).replace("OWNER/", "./").replace("@RELEASE_SHA", "");
        repo.write(&format!(".github/workflows/{}", file.file_name().display()), yaml);
    }
    repo.sh(ACTIONLINT).exits(0);

    repo.replace(".github/workflows/gate-only.yml", "head:", "haed:");
    repo.sh(ACTIONLINT).exits(1).says("haed");
}

#[test]
fn the_policy_schema_accepts_a_policy_and_refuses_a_mistyped_key() {
    let schema = fs::read_to_string(project_root().join("schemas/policy.json")).unwrap();
    let schema = jsonschema::validator_for(&schema.parse::<Value>().unwrap()).unwrap();
    let check = json!({"name": "menu", "run": "curl localhost", "expect": ["latte", 450]});
    assert!(schema.is_valid(&json!({})));
    assert!(
        schema.is_valid(&json!({"setup": "./up", "checks": [check], "limits": {"dollars": 2}}))
    );
    assert!(!schema.is_valid(&json!({"setpu": "./up"})));
}

#[test]
fn each_program_completes_its_flags_in_bash() {
    let world = World::new();
    for name in NAMES {
        let complete = r#"source <("$0" --completions bash)
            read -r _ _ function _ < <(complete -p "$0" | sed 's/ -o [a-z]*//g')
            COMP_WORDS=("$0" --slu) COMP_CWORD=1
            "$function" "$0" --slu "$0"
            echo "offers ${COMPREPLY[*]}""#;
        let bash = world.command("bash").args(["-c", complete, &format!("proofrun-{name}")]);
        bash.exits(0).says("offers --slug");
    }
}
