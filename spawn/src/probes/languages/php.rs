//! PHP. A probe is an expression that is always true. Its flag is a constant, which the engine tests
//! in one step, and which no dump or backup of the globals includes.

use super::super::language::{
    Language, Role, Script, Site, Spelling, Support, hex_bytes, hit_prefix, quoted,
};
use super::super::syntax::Node;
use super::super::types::Target;

pub const PHP: Language = Language {
    extensions: &["php"],
    interpreters: &["php"],
    script: |text| Script::whole(tree_sitter_php::LANGUAGE_PHP, text),
    tolerates_errors: false,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry: |function| start_of(function.child("body")?),
    probe,
    support: |root, target, load| Support::load_at(first_site(root), probe(target, load)),
};

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "comment" => Spelling::Ignored,
        "," if node.is_trailing_comma() => Spelling::Ignored,
        "string" | "encapsed_string" | "heredoc" | "nowdoc" | "shell_command_expression" => {
            Spelling::Text(node.text().into())
        }
        _ => Spelling::Plain,
    }
}

fn role(node: Node<'_>) -> Role {
    let name = || node.child_text("name").into();
    match node.kind() {
        "function_definition" | "method_declaration" => Role::Function(name()),
        "property_hook" => Role::Function(node.child_of_kind("name").map_or("", Node::text).into()),
        "class_declaration" | "trait_declaration" | "enum_declaration" => Role::Scope(name()),
        "else_if_clause" | "match_conditional_expression" | "match_default_expression" => {
            Role::Statement
        }
        _ if is_statement(node) || is_arrow_body(node) => Role::Statement,
        "anonymous_function" | "arrow_function" => Role::Closure(closure_name(node)),
        _ => Role::Part,
    }
}

/// Names a closure after its variable, or after the call that takes it and that call's first
/// argument if it is a string.
fn closure_name(closure: Node<'_>) -> String {
    if let Some(assignment) = closure.parent().filter(|up| up.kind() == "assignment_expression") {
        return quoted(assignment.child_text("left"));
    }
    let call = closure.ancestors().nth(2).filter(|up| up.kind().ends_with("call_expression"));
    let Some(call) = call else { return "anonymous function".into() };
    let callee = quoted(call.child("name").or(call.child("function")).map_or("", Node::text));
    let first = call.child("arguments").and_then(|list| list.named_children().next());
    match first.map(Node::text).filter(|first| first.starts_with(['\'', '"'])) {
        Some(first) => format!("{callee}({}) callback", quoted(&first.replace('"', "'"))),
        None => format!("{callee} callback"),
    }
}

fn is_statement(node: Node<'_>) -> bool {
    match node.kind() {
        "compound_statement"
        | "empty_statement"
        | "declare_statement"
        | "named_label_statement"
        | "case_statement"
        | "default_statement" => false,
        "global_declaration" | "function_static_declaration" => true,
        kind => kind.ends_with("_statement"),
    }
}

fn is_arrow_body(node: Node<'_>) -> bool {
    node.parent_kind() == "arrow_function" && node.field() == Some("body")
}

/// Whether a statement is a branch or the body of a loop, with neither braces nor a colon.
fn is_a_bare_body(statement: Node<'_>) -> bool {
    let before = statement.earlier().next().map_or("", Node::kind);
    matches!(before, ")" | "parenthesized_expression" | "else" | "do")
}

/// Whether a statement is the value that `<?=` prints.
fn is_echoed(statement: Node<'_>) -> bool {
    let mut start = statement;
    while let Some(comment) = start.previous_or_comment().filter(|it| it.kind() == "comment") {
        start = comment;
    }
    statement.code(0..start.start()).trim_end().ends_with("<?=")
}

fn site(node: Node<'_>) -> Option<Site> {
    match node.kind() {
        "else_if_clause" => start_of(node.child("condition")?.named_children().next()?),
        "match_conditional_expression" | "match_default_expression" => {
            start_of(node.child("return_expression")?)
        }
        _ if is_arrow_body(node) => start_of(node),
        _ if is_echoed(node) => start_of(node.named_children().next()?),
        // A closing tag can have stood for the statement's own semicolon.
        _ if is_a_bare_body(node) => Some(Site::around(node, "{", ";", ";}")),
        _ => Some(Site::before(node)),
    }
}

/// A probe at the start of a block or of an expression.
fn start_of(node: Node<'_>) -> Option<Site> {
    let is_a_reference = || node.earlier().any(|before| before.kind() == "reference_modifier");
    match node.kind() {
        "compound_statement" => Site::inside(node),
        "sequence_expression" => start_of(node.named_children().next()?),
        _ if is_a_reference() => None,
        _ => Some(Site::around(node, "(", "?(", "):0)")),
    }
}

/// The first place at which code can stand, since `declare` and `namespace` must open a file.
fn first_site(holder: Node<'_>) -> Option<Site> {
    holder.named_children().find_map(|node| match node.kind() {
        "php_tag" | "php_end_tag" | "text" | "declare_statement" | "empty_statement" => None,
        "namespace_definition" => first_site(node.child("body")?),
        _ => site(node),
    })
}

/// `@` would not hide a warning from the program's own handler, so another stands in for it. Any
/// function that takes the arguments will do. A closure would take the next declaration's comment.
fn probe(target: Target<'_>, probe: usize) -> String {
    let flag = format!("'_PROOFRUN{}_{probe}'", target.file);
    let prefix = hit_prefix(target, hex_bytes);
    format!(
        "(\\defined({flag})||[\\define({flag},1),\\set_error_handler('max'),\
         \\mkdir(\"{prefix}{probe}\"),\\restore_error_handler()])"
    )
}
