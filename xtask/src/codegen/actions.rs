//! The parts of an `action.yml`.

use super::interface::{Interface, Secret, sentence};

/// The action in one binary's folder.
pub fn single(folder: &str, binary: &Interface) -> String {
    let inputs = binary.public_inputs().map(|input| pass(&input.name, "inputs"));
    let env: String = binary.secrets.iter().map(pass_secret).chain(inputs).collect();
    let head = head(binary, |name| format!("steps.run.outputs.{name}"));
    let step = launch("../launch", folder, &env);
    format!("{head}    - id: run\n{step}")
}

/// Everything up to the first step. `value` gives the expression behind an output.
pub fn head(action: &Interface, value: impl Fn(&str) -> String) -> String {
    let mut yaml = String::from("# Written by `cargo xtask codegen`. Do not edit.\n");
    yaml += &format!("name: {}\ndescription: {}\n", action.name, quote(&sentence(&action.about)));
    yaml += "branding: {icon: check-circle, color: green}\ninputs:\n";
    for secret in &action.secrets {
        yaml += &entry(&secret.name, &sentence(&secret.help));
        yaml.extend(secret.default.iter().map(|default| format!("    default: {default}\n")));
    }
    // Defaults are left to the binary, which can then tell one from a value that was asked for.
    for input in action.public_inputs() {
        let default = input.default.iter().map(|default| format!(" Default: `{default}`."));
        yaml += &entry(&input.name, &(input.description() + &default.collect::<String>()));
        if input.required {
            yaml += "    required: true\n";
        }
    }
    if !action.outputs.is_empty() {
        yaml += "outputs:\n";
    }
    for output in &action.outputs {
        yaml += &entry(&output.name, &sentence(&output.help));
        yaml += &format!("    value: ${{{{ {} }}}}\n", value(&output.name));
    }
    yaml + "runs:\n  using: composite\n  steps:\n"
}

/// The body of a step. With `exec`, the signal that cancels a job reaches the binary.
pub fn launch(launcher: &str, arguments: &str, env: &str) -> String {
    let run = format!("exec \"$GITHUB_ACTION_PATH/{launcher}\" {arguments}");
    format!("      shell: bash\n      run: {run}\n      env:\n{env}")
}

/// Inputs travel in the environment, never in a script's text.
pub fn pass(name: &str, context: &str) -> String {
    let variable = name.to_uppercase().replace('-', "_");
    format!("        PROOFRUN_INPUT_{variable}: ${{{{ {context}.{name} }}}}\n")
}

/// An input left empty must not hide the variable that the job set instead.
pub fn pass_secret(Secret { name, env, default, .. }: &Secret) -> String {
    let fallback = if default.is_none() { format!(" || env.{env}") } else { String::new() };
    format!("        {env}: ${{{{ inputs.{name}{fallback} }}}}\n")
}

fn entry(name: &str, description: &str) -> String {
    format!("  {name}:\n    description: {}\n", quote(description))
}

/// A JSON string is a YAML string.
fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
