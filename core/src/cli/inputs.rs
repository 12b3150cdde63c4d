//! Turning a command line and an action's inputs into one list of flags.
//!
//! An empty value means the default, a word from a fixed set may be in any letter case, and a list
//! has one entry a line, with `#` comments.

use std::any::TypeId;
use std::error::Error as _;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::log;
use crate::{Error, Result};

/// An action passes the input `on-idle` as `PROOFRUN_INPUT_ON_IDLE`.
pub const ENV_PREFIX: &str = "PROOFRUN_INPUT_";

/// A flag that takes `true` or `false`. clap would give a plain `bool` no value.
pub type Switch = bool;

/// `None` if help or the version was asked for, and has been printed.
pub fn parse(command: &mut Command) -> Result<Option<ArgMatches>> {
    let words = std::env::args_os().map(|word| {
        word.into_string().map_err(|word| {
            Error::input(format!("the argument {word:?} is not UTF-8"), "rename or retype it")
        })
    });
    let words = gather(command, words.collect::<Result<_>>()?, |name| {
        std::env::var(format!("{ENV_PREFIX}{}", name.to_uppercase().replace('-', "_"))).ok()
    });
    match command.try_get_matches_from_mut(words) {
        Ok(matches) => Ok(Some(matches)),
        Err(error) if error.use_stderr() => Err(refusal(&error)),
        Err(help) => log::print_raw(&help.render().ansi().to_string()).map(|()| None),
    }
}

pub fn refusal(error: &clap::Error) -> Error {
    if let Some(ours) = error.source().and_then(|source| source.downcast_ref::<Error>()) {
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let flag = flag.split(' ').next().unwrap_or_default();
        return Error { message: format!("{flag}: {}", ours.message), ..ours.clone() };
    }
    let text = error.render().to_string();
    let whole = error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
    let lines = text.trim_start_matches("error: ").lines().filter(|line| !line.is_empty());
    let lines = lines.take_while(|line| whole || !line.starts_with(['U', 'F']));
    Error::input(lines.collect::<Vec<_>>().join("\n"), "`--help` lists the flags and their values")
}

fn gather(
    root: &Command,
    words: Vec<String>,
    input: impl Fn(&str) -> Option<String>,
) -> Vec<String> {
    let (mut command, mut given, mut flags) = (root, Vec::new(), Vec::new());
    let mut words = words.into_iter().peekable();
    flags.extend(words.next());
    while let Some(word) = words.next_if(|word| word != "--") {
        let (name, attached) = word.split_once('=').map_or((&*word, None), |(n, v)| (n, Some(v)));
        let Some(arg) = options(command).find(|arg| arg.get_long() == name.strip_prefix("--"))
        else {
            command = command.find_subcommand(&word).unwrap_or(command);
            flags.push(word);
            continue;
        };
        given.push(arg.get_id());
        let is_switch = arg.get_value_parser().type_id() == TypeId::of::<bool>();
        // Free text may start with a dash; anything else that does is the next flag.
        let is_value = |next: &String| arg.is_allow_hyphen_values_set() || !next.starts_with("--");
        match attached.map(str::to_owned).or_else(|| words.next_if(is_value)) {
            Some(value) => {
                flags.extend(spell(arg, &value));
                while is_list(arg)
                    && let Some(more) = words.next_if(|w| !w.starts_with('-'))
                {
                    flags.extend(spell(arg, &more));
                }
            }
            None if is_switch => flags.extend(spell(arg, "true")),
            None => flags.push(word),
        }
    }
    for arg in options(command).filter(|arg| !given.contains(&arg.get_id())) {
        flags.extend(arg.get_long().and_then(&input).iter().flat_map(|value| spell(arg, value)));
    }
    flags.extend(words);
    flags
}

fn options(command: &Command) -> impl Iterator<Item = &Arg> {
    let arguments = command.get_arguments();
    arguments.filter(|arg| arg.get_long().is_some() && arg.get_action().takes_values())
}

fn is_list(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

/// One `--name=value` for each value that is not blank.
fn spell(arg: &Arg, value: &str) -> Vec<String> {
    let is_word = arg.get_value_parser().possible_values().is_some();
    let values: Vec<_> = if is_list(arg) {
        value.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect()
    } else if arg.is_allow_hyphen_values_set() {
        vec![value]
    } else {
        vec![value.trim()]
    };
    let values = values.into_iter().filter(|value| !value.trim().is_empty());
    let values = values.map(|value| if is_word { value.to_lowercase() } else { value.to_owned() });
    values.map(|value| format!("--{}={value}", arg.get_long().unwrap_or_default())).collect()
}
