//! Ruby. A probe is an expression that is always true.

use super::super::language::{
    Language, Role, Script, Site, Spelling, Support, hex_bytes, hit_prefix, quoted,
};
use super::super::syntax::Node;
use super::super::types::Target;

pub const RUBY: Language = Language {
    extensions: &["rb", "rake", "ru"],
    interpreters: &["ruby"],
    script: |text| Script::whole(tree_sitter_ruby::LANGUAGE, text),
    tolerates_errors: false,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry,
    probe,
    support: |root, target, load| {
        Support::load_at(root.named_children().find(is_code).map(Site::before), probe(target, load))
    },
};

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "comment" if is_directive(node) => Spelling::Directive,
        "comment" | ";" | "empty_statement" | "heredoc_body" => Spelling::Ignored,
        "," if node.is_trailing_comma()
            && matches!(node.parent_kind(), "argument_list" | "array" | "hash") =>
        {
            Spelling::Ignored
        }
        "heredoc_beginning" => Spelling::Text(heredoc(node).into()),
        "string" | "regex" | "subshell" | "delimited_symbol" => Spelling::Text(node.text().into()),
        _ => Spelling::Plain,
    }
}

/// A shebang or a magic comment.
fn is_directive(comment: Node<'_>) -> bool {
    let text = comment.text();
    (comment.start() == 0 && text.starts_with("#!"))
        || ["frozen_string_literal:", "coding:"].iter().any(|key| text.contains(key))
}

/// The opening of a here document with its lines, which the grammar puts outside their statement.
fn heredoc(opening: Node<'_>) -> String {
    let delimiter = opening.text().trim_matches(['<', '~', '-', '"', '\'', '`']);
    let end = opening.ancestors().last().map_or(opening.end(), Node::end);
    let lines = opening.code(opening.end()..end).lines().skip(1);
    let lines = lines.take_while(|line| line.trim() != delimiter);
    lines.fold(opening.text().into(), |text, line| text + "\n" + line)
}

fn role(node: Node<'_>) -> Role {
    match node.kind() {
        _ if !node.is_named() => Role::Part,
        "method" | "singleton_method" => Role::Function(node.child_text("name").into()),
        "class" | "module" => Role::Scope(node.child_text("name").into()),
        "block" | "do_block" => Role::Closure(block_name(node)),
        "singleton_class" => Role::Part,
        "elsif" => Role::Statement,
        "when" | "in_clause" | "rescue" if first_in(node).is_some() => Role::Statement,
        _ if (is_in_a_sequence(node) && is_code(&node)) || is_a_bare_body(node) => Role::Statement,
        _ => Role::Part,
    }
}

/// Names a block after the call that takes it, and that call's first argument if it is a literal.
fn block_name(block: Node<'_>) -> String {
    let Some(call) = block.ancestors().take(3).find(|up| up.kind() == "call") else {
        return "lambda".into();
    };
    let method = call.child_text("method");
    let first = call.child("arguments").and_then(|list| list.named_children().next());
    match first.filter(|first| matches!(first.kind(), "string" | "simple_symbol")) {
        Some(first) => format!("{method}({}) block", quoted(&first.text().replace('"', "'"))),
        None => format!("{method} block").trim_start().into(),
    }
}

fn is_in_a_sequence(node: Node<'_>) -> bool {
    matches!(
        node.parent_kind(),
        "program"
            | "body_statement"
            | "block_body"
            | "then"
            | "else"
            | "do"
            | "begin"
            | "ensure"
            | "begin_block"
            | "end_block"
    )
}

/// Whether a member of a sequence is run in its turn.
fn is_code(node: &Node<'_>) -> bool {
    !matches!(node.kind(), "rescue" | "else" | "ensure" | "empty_statement" | "uninterpreted")
}

/// Whether a node is what a trailing `if` guards, or the body of a method with no `end`.
fn is_a_bare_body(node: Node<'_>) -> bool {
    node.field() == Some("body")
        && node.kind() != "body_statement"
        && matches!(
            node.parent_kind(),
            "if_modifier" | "unless_modifier" | "method" | "singleton_method"
        )
}

/// The first statement in the body of a clause, method or block.
fn first_in(holder: Node<'_>) -> Option<Node<'_>> {
    let mut members = holder.child("body")?.named_children();
    members.find(|it| it.kind() != "empty_statement").filter(is_code)
}

fn site(node: Node<'_>) -> Option<Site> {
    match node.kind() {
        "elsif" => Some(Site::around(node.child("condition")?, " ", "&&(", ")")),
        "when" | "in_clause" | "rescue" => first_in(node).map(Site::before),
        _ if is_a_bare_body(node) => Some(Site::around(node, "(", ";", ")")),
        _ => Some(Site::before(node)),
    }
}

fn entry(function: Node<'_>) -> Option<Site> {
    let body = function.child("body");
    if let Some(first) = body.filter(|body| is_a_bare_body(*body)).or_else(|| first_in(function)) {
        return site(first);
    }
    // A body with no statement must still have the value `nil`.
    Some(Site::at(body.or(function.children().last())?.start(), ";", ";nil;"))
}

/// The `o` flag has a pattern built only once, which is far faster than the test of a global. The
/// array keeps Ruby from warning of an unused literal. `mkdir` is taken as the first file loads,
/// before a test can have replaced it.
fn probe(target: Target<'_>, probe: usize) -> String {
    let prefix = hit_prefix(target, hex_bytes);
    format!("([/#{{(($_proofrun||=::Dir.method(:mkdir)).call(\"{prefix}{probe}\") rescue 0)}}/o])")
}
