//! Bash and POSIX sh. A probe is whole in itself, since `export -f` and `declare -f` carry a
//! function to shells that have not read the rest of its file.

use super::super::language::{Language, Role, Script, Site, Spelling, Support, hit_prefix};
use super::super::syntax::Node;
use super::super::types::Target;

pub const BASH: Language = Language {
    extensions: &["sh", "bash"],
    interpreters: &["sh", "bash", "dash", "ash"],
    script,
    tolerates_errors: false,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry,
    probe,
    support,
};

/// The grammar does not know `for name do`, so it is shown `for name;do`.
fn script(text: &str) -> Script<'_> {
    let mend = |line: &str| match Vec::from_iter(line.split_whitespace().take(3))[..] {
        ["for", name, "do"] if !name.ends_with(';') => {
            line.replacen(&format!("{name} do"), &format!("{name};do"), 1)
        }
        _ => line.into(),
    };
    let code = text.split_inclusive('\n').map(mend).collect::<String>().into();
    Script { code, ..Script::whole(tree_sitter_bash::LANGUAGE, text) }
}

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "comment" if node.start() == 0 && node.text().starts_with("#!") => Spelling::Directive,
        "comment" | ";" => Spelling::Ignored,
        // Spaces count in these, and a probe would need quoting of its own.
        "string" | "heredoc_body" | "expansion" => Spelling::Text(node.text().into()),
        "command_substitution" if node.text().starts_with('`') => {
            Spelling::Text(node.text().into())
        }
        _ => Spelling::Plain,
    }
}

fn role(node: Node<'_>) -> Role {
    match node.kind() {
        "function_definition" => Role::Function(node.child_text("name").into()),
        "elif_clause" => Role::Statement,
        "else_clause" => Role::Part,
        "case_item" if commands(node).next().is_none() => Role::Part,
        "case_item" => Role::Statement,
        _ if is_command(node) && !is_condition(node) && !continues_a_compound(node) => {
            Role::Statement
        }
        _ => Role::Part,
    }
}

/// Whether a node is one of a sequence of commands.
fn is_command(node: Node<'_>) -> bool {
    let Some(parent) = node.parent() else { return false };
    let in_sequence = match parent.kind() {
        "program" | "do_group" | "if_statement" | "elif_clause" | "else_clause" => true,
        "case_item" => node.field() != Some("value"),
        "compound_statement" => parent.text().starts_with('{'),
        // The grammar also finds subshells among the arguments of a command, and in subscripts.
        "subshell" => !matches!(parent.parent_kind(), "command" | "subscript"),
        _ => false,
    };
    in_sequence && node.is_named() && !node.is_error()
}

fn commands(holder: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    holder.children().filter(|child| is_command(*child))
}

/// Whether a command is the first that follows `if` or `elif`.
fn is_condition(command: Node<'_>) -> bool {
    command.earlier().next().is_some_and(|before| matches!(before.kind(), "if" | "elif"))
}

/// The grammar does not know that a compound command can follow `time` or `!`, and takes its later
/// keywords for commands.
fn continues_a_compound(command: Node<'_>) -> bool {
    let word = command.subtree().find(|part| part.is_leaf()).map_or("", Node::text);
    matches!(word, "do" | "done" | "then" | "elif" | "else" | "fi" | "esac" | "}")
}

/// Whether a command starts by reading what the one before it left in `PIPESTATUS` or `$_`.
/// A probe restores only `$?`.
fn reads_what_a_probe_resets(command: Node<'_>) -> bool {
    let mut start = command.subtree().take_while(|part| !matches!(part.kind(), "then" | "do"));
    command.kind() != "function_definition"
        && start.any(|part| match part.kind() {
            "variable_name" | "special_variable_name" if part.text() == "_" => {
                part.parent_kind().ends_with("expansion")
            }
            _ => part.is_leaf() && part.text().contains("PIPESTATUS"),
        })
}

fn site(node: Node<'_>) -> Option<Site> {
    match node.kind() {
        "elif_clause" | "case_item" => site(commands(node).next()?),
        _ if reads_what_a_probe_resets(node) => None,
        // The space keeps `(` and a probe's first word apart from whatever precedes them.
        _ => Some(Site::at(node.start(), " ", "; ")),
    }
}

fn entry(function: Node<'_>) -> Option<Site> {
    let body = function.child("body")?;
    if body.kind() == "if_statement" || commands(body).next().is_none() {
        let site = Site::around(body, "{ ", "; ", "; }");
        return (!reads_what_a_probe_resets(body)).then_some(site);
    }
    commands(body).find_map(site)
}

/// After its hit, and after a command that succeeded, a probe runs no command at all. A subshell
/// forgets the flag, so the folder is looked for before a process is started to make it. Only a
/// function can restore `$?` without a process, and `&&` hides its failure from `set -e`.
fn probe(target: Target<'_>, probe: usize) -> String {
    let flag = format!("_proofrun{}_{probe}", target.file);
    let prefix = hit_prefix(target, |character| match character {
        '\'' => r"'\''".into(),
        _ => character.into(),
    });
    let (folder, _) = prefix.rsplit_once('/').unwrap_or_default();
    let hit = format!("'{prefix}{probe}'");
    format!(
        "case $?${{{flag}-}} in (0.) ;; (*) _proofrun=$? {flag}=.; \
         [ -d {hit} ] || [ ! -d '{folder}' ] || command -p mkdir {hit} 2>/dev/null || :; \
         _proofrun() {{ return \"$_proofrun\"; }}; _proofrun && :;; esac"
    )
}

fn support(root: Node<'_>, target: Target<'_>, load: usize) -> Support {
    Support::load_at(commands(root).find_map(site), probe(target, load))
}
