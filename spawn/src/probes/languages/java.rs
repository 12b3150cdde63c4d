//! Java. A probe calls a class at the end of the file, which classes, interfaces, enums and records
//! can all reach, and which adds no member to any of them.

use super::super::language::{
    Language, Role, Script, Site, Spelling, Support, hex_bytes, hit_prefix,
};
use super::super::syntax::Node;
use super::super::types::Target;

pub const JAVA: Language = Language {
    extensions: &["java"],
    interpreters: &[],
    script: |text| Script::whole(tree_sitter_java::LANGUAGE, text),
    tolerates_errors: false,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry: |function| start_of(function.child("body")?),
    probe: |target, probe| format!("Proofrun{}.probe({probe})", target.file),
    support,
};

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "line_comment" | "block_comment" => Spelling::Ignored,
        "," if node.is_trailing_comma() => Spelling::Ignored,
        "string_literal" => Spelling::Text(node.text().into()),
        _ => Spelling::Plain,
    }
}

fn role(node: Node<'_>) -> Role {
    let name = || node.child_text("name").into();
    match node.kind() {
        "method_declaration" | "constructor_declaration" | "compact_constructor_declaration" => {
            Role::Function(name())
        }
        "class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration" => Role::Scope(name()),
        "enum_constant" if node.child("body").is_some() => Role::Scope(name()),
        "field_declaration" if is_computed(node) => Role::Statement,
        "switch_rule" => Role::Statement,
        "block" => Role::Part,
        _ if is_in_a_block(node) || is_a_bare_body(node) || is_lambda_body(node) => Role::Statement,
        "lambda_expression" => {
            let mut holders = node.ancestors().filter(|up| up.kind() == "variable_declarator");
            Role::Closure(holders.next().map_or("lambda", |it| it.child_text("name")).into())
        }
        _ => Role::Part,
    }
}

/// Whether a field's value takes code to make. A constant is copied to where it is used instead.
fn is_computed(field: Node<'_>) -> bool {
    let mut eager = field.subtree().take_while(|part| part.kind() != "lambda_expression");
    eager.any(|part| matches!(part.kind(), "method_invocation" | "object_creation_expression"))
}

fn is_in_a_block(node: Node<'_>) -> bool {
    matches!(node.parent_kind(), "block" | "constructor_body" | "switch_block_statement_group")
        && node.is_named()
        && node.kind() != "switch_label"
}

/// Whether a node is a branch or the body of a loop, without braces.
fn is_a_bare_body(node: Node<'_>) -> bool {
    node.is_named()
        && node.parent_kind().ends_with("_statement")
        && matches!(node.field(), Some("body" | "consequence" | "alternative"))
}

fn is_lambda_body(node: Node<'_>) -> bool {
    node.parent_kind() == "lambda_expression" && node.field() == Some("body")
}

fn site(node: Node<'_>) -> Option<Site> {
    match node.kind() {
        "explicit_constructor_invocation" => Some(Site::at(node.end(), "", ";")),
        "field_declaration" => {
            let modifiers = node.child_of_kind("modifiers");
            let is_static = modifiers.is_some_and(|it| it.child_of_kind("static").is_some());
            Some(Site::at(node.end(), if is_static { "static{" } else { "{" }, ";}"))
        }
        "switch_rule" => {
            let body = node.named_children().last()?;
            match body.kind() {
                "block" => Site::inside(body),
                "expression_statement" if has_a_value(node.ancestors().nth(1)?) => {
                    Some(Site::around(body, "{", ";yield ", "}"))
                }
                _ => Some(Site::in_braces(body)),
            }
        }
        _ if is_lambda_body(node) => start_of(node),
        _ if is_a_bare_body(node) => Some(Site::in_braces(node)),
        _ => Some(Site::before(node)),
    }
}

/// Whether a `switch` is an expression. The grammar has one kind of node for that and the statement.
fn has_a_value(switch: Node<'_>) -> bool {
    let is_statement = match switch.parent() {
        Some(parent) if parent.kind() == "expression_statement" => {
            parent.parent_kind() != "switch_rule"
        }
        Some(parent) if parent.kind() == "labeled_statement" => true,
        _ => is_in_a_block(switch) || is_a_bare_body(switch),
    };
    !is_statement
}

/// A probe at the start of the body of a method, constructor or lambda.
fn start_of(body: Node<'_>) -> Option<Site> {
    match body.kind() {
        "block" | "constructor_body" => match body.child_of_kind("explicit_constructor_invocation")
        {
            Some(call) => site(call),
            None => Site::inside(body),
        },
        // Only types can tell whether a lambda with such a body returns a value.
        "method_invocation"
        | "object_creation_expression"
        | "assignment_expression"
        | "update_expression" => None,
        _ => Some(Site::around(body, "{", ";return ", ";}")),
    }
}

fn support(_: Node<'_>, target: Target<'_>, load: usize) -> Support {
    // A URI gives the bytes of a path, whatever the locale is.
    let prefix = hit_prefix(target, |character| hex_bytes(character).replace(r"\x", "%"));
    let class = format!("Proofrun{}", target.file);
    let appendix = format!(
        "
final class {class} {{
    private static final boolean[] FLAGS = new boolean[{load}];

    static void probe(int probe) {{
        if (!FLAGS[probe]) hit(probe);
    }}

    private static void hit(int probe) {{
        try {{
            java.lang.String uri = \"file://{prefix}\".concat(java.lang.Integer.toString(probe));
            java.nio.file.Files.createDirectory(java.nio.file.Paths.get(java.net.URI.create(uri)));
        }} catch (java.lang.Exception ignored) {{
            // The folder is there already, or its parent is not.
        }}
        FLAGS[probe] = true;
    }}
}}
"
    );
    Support { appendix, ..Support::default() }
}
