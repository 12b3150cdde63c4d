//! `docs/reference.md`.

use super::interface::{Input, Interface, Interfaces, sentence};

const INTRODUCTION: &str = "<!-- Written by `cargo xtask codegen`. Do not edit. -->

# Reference

Each binary has an action in the folder of its name, such as `OWNER/proofrun/spawn@SHA`, and each
input of that action is a flag of the same name. An empty value means the default. Secrets have no
flag: outside an action, set the variable shown.

Outputs go to `$GITHUB_OUTPUT`, and with `--json` to stdout as one object. Every binary also takes
`--help`, `--version` and `--completions SHELL`.

| Exit code | Meaning |
|---|---|
| 0 | Yes |
| 1 | No |
| 2 | Could not tell: bad input, or the run broke |
";

pub fn page(all: &Interfaces, router: &Interface) -> String {
    let mut page = INTRODUCTION.to_owned() + &section("## The root action", router);
    for (_, binary) in &all.0 {
        page += &commands("##", &binary.name, binary);
    }
    page
}

fn commands(level: &str, name: &str, command: &Interface) -> String {
    let inner = |inner: &Interface| commands("###", &format!("{name} {}", inner.name), inner);
    let subcommands: String = command.subcommands.iter().map(inner).collect();
    section(&format!("{level} {name}"), command) + &subcommands
}

fn section(heading: &str, command: &Interface) -> String {
    let code = |text: &str| format!("`{text}`");
    let inputs = command.public_inputs().map(|input| {
        let name = if input.positional { input.name.to_uppercase() } else { input.name.clone() };
        // A default that clap cannot hold, because it depends on other flags, ends the help.
        let (help, told) = input.help.split_once(" Default: ").unwrap_or((&input.help, ""));
        let unset = if input.required { "Required" } else { told.trim_end_matches('.') };
        let meaning = Input { help: help.into(), ..input.clone() }.description();
        [code(&name), input.default.as_deref().map_or(unset.into(), code), meaning]
    });
    let secrets =
        command.secrets.iter().map(|it| [code(&it.name), code(&it.env), sentence(&it.help)]);
    let outputs = command.outputs.iter().map(|output| [code(&output.name), sentence(&output.help)]);
    [
        format!("\n{heading}\n\n{}\n", sentence(&command.about)),
        table(["Input", "Default", "Meaning"], inputs),
        table(["Secret", "Variable", "Meaning"], secrets),
        table(["Output", "Meaning"], outputs),
    ]
    .concat()
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let row = |cells: [String; N]| cells.map(|cell| cell.replace('|', "\\|")).join(" | ");
    let rows: String = rows.map(|cells| format!("| {} |\n", row(cells))).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("\n| {} |\n|{}\n{rows}", header.join(" | "), "---|".repeat(N))
}
