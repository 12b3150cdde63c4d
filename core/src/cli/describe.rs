//! A binary's interface as JSON, from which the `action.yml` files and the reference are written.

use clap::{Arg, ArgAction, Command};
use serde_json::{Value, json};

use super::app::App;

pub fn describe<A: App>(command: &Command, subcommand: Option<&str>) -> Value {
    let subcommands = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    let subcommands =
        subcommands.map(|inner| describe::<A>(inner, subcommand.or(Some(inner.get_name()))));
    json!({
        "name": command.get_name(),
        "about": command.get_about().map(ToString::to_string),
        "inputs": command.get_arguments().map(input).collect::<Vec<_>>(),
        "secrets": A::secrets(subcommand),
        "outputs": A::outputs(subcommand),
        "subcommands": subcommands.collect::<Vec<_>>(),
    })
}

fn input(arg: &Arg) -> Value {
    let values = arg.get_value_parser().possible_values().into_iter().flatten();
    json!({
        "name": arg.get_long().unwrap_or(arg.get_id().as_str()),
        "help": arg.get_help().map(ToString::to_string).unwrap_or_default(),
        "default": arg.get_default_values().first().map(|value| value.to_string_lossy()),
        "values": values.map(|value| value.get_name().to_owned()).collect::<Vec<_>>(),
        "required": arg.is_required_set(),
        "list": matches!(arg.get_action(), ArgAction::Append),
        "hidden": arg.is_hide_set(),
        "positional": arg.is_positional(),
    })
}
