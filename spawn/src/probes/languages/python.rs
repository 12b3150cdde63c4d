//! Python. A probe is an expression that is always false. Nothing can precede a compound statement
//! on its line, so there the probe joins the first expression, as in `if (probe or (condition)):`.

use super::super::language::{
    Language, Role, Script, Site, Spelling, Support, callback, hex_bytes, hit_prefix, quoted,
};
use super::super::syntax::Node;
use super::super::types::Target;

pub const PYTHON: Language = Language {
    extensions: &["py", "pyw"],
    interpreters: &["python", "pypy"],
    script: |text| Script::whole(tree_sitter_python::LANGUAGE, text),
    tolerates_errors: false,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry,
    probe,
    support,
};

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "comment" if is_directive(node) => Spelling::Directive,
        "comment" | "line_continuation" | ";" => Spelling::Ignored,
        "expression_statement" if is_docstring(node) => Spelling::Ignored,
        "," if node.is_trailing_comma() && !makes_a_tuple(node) => Spelling::Ignored,
        "parenthesized_expression" | "block" => Spelling::Layout,
        "(" | ")" if has_optional_parentheses(node.parent_kind()) => Spelling::Ignored,
        "string_start" | "string_end" => {
            Spelling::Text(node.text().trim_end_matches(['"', '\'']).to_ascii_lowercase().into())
        }
        "string_content" | "format_specifier" => Spelling::Text(node.text().into()),
        _ => Spelling::Plain,
    }
}

/// A shebang, or a declaration of the file's encoding.
fn is_directive(comment: Node<'_>) -> bool {
    let text = comment.text();
    let names_encoding = text.contains("coding:") || text.contains("coding=");
    (comment.start() == 0 && text.starts_with("#!"))
        || (names_encoding && comment.code(0..comment.start()).matches('\n').nth(1).is_none())
}

fn has_optional_parentheses(kind: &str) -> bool {
    matches!(kind, "parenthesized_expression" | "import_from_statement" | "with_clause")
}

/// Whether a trailing comma is all that shows a tuple, as in `table[key,]`.
fn makes_a_tuple(comma: Node<'_>) -> bool {
    let is_the_only_one = || comma.earlier().all(|before| before.kind() != ",");
    !matches!(
        comma.parent_kind(),
        "argument_list"
            | "parameters"
            | "list"
            | "set"
            | "dictionary"
            | "import_from_statement"
            | "with_clause"
    ) && is_the_only_one()
}

fn is_docstring(statement: Node<'_>) -> bool {
    statement.kind() == "expression_statement"
        && statement.children().all(|part| matches!(part.kind(), "string" | "concatenated_string"))
        && statement.subtree().all(|part| part.kind() != "interpolation")
}

fn role(node: Node<'_>) -> Role {
    match node.kind() {
        "decorator" => Role::Attribute,
        "function_definition" => Role::Function(node.child_text("name").into()),
        "class_definition" => Role::Scope(node.child_text("name").into()),
        "lambda" if node.is_named() => match node.parent().filter(|up| up.kind() == "assignment") {
            Some(assignment) => Role::Function(quoted(assignment.child_text("left"))),
            None => callback(node),
        },
        "decorated_definition" => Role::Part,
        "else_clause" | "finally_clause" | "future_import_statement" => Role::Declaration,
        "global_statement" | "nonlocal_statement" => Role::Part,
        "elif_clause" | "except_clause" | "except_group_clause" => Role::Statement,
        "expression_statement" if defines_a_lambda(node) => Role::Declaration,
        _ if !node.is_named() || node.is_error() => Role::Part,
        _ if matches!(node.parent_kind(), "module" | "block") => {
            let function = node.ancestors().nth(1).filter(|up| up.kind() == "function_definition");
            let is_placeholder = is_placeholder(node) && function.is_some_and(is_abstract);
            if is_placeholder { Role::Declaration } else { Role::Statement }
        }
        _ if is_lambda_body(node) => Role::Statement,
        _ => Role::Part,
    }
}

fn is_lambda_body(node: Node<'_>) -> bool {
    node.parent_kind() == "lambda" && node.field() == Some("body")
}

fn defines_a_lambda(statement: Node<'_>) -> bool {
    let value = statement.child_of_kind("assignment").and_then(|it| it.child("right"));
    value.is_some_and(|value| value.kind() == "lambda")
}

fn is_placeholder(statement: Node<'_>) -> bool {
    matches!(statement.text(), "pass" | "...")
        || statement.text().starts_with("raise NotImplementedError")
        || is_docstring(statement)
}

/// Whether a function only gives a signature, for others to implement.
fn is_abstract(function: Node<'_>) -> bool {
    let Some(body) = function.child("body") else { return true };
    // It has at most a docstring and a placeholder.
    if body.named_children().nth(2).is_some() || !body.named_children().all(is_placeholder) {
        return false;
    }
    let is_marked = function.parent_kind() == "decorated_definition"
        && function.earlier().any(|decorator| {
            decorator.text().ends_with("overload") || decorator.text().contains("abstract")
        });
    let class = function.ancestors().find(|up| up.kind() == "class_definition");
    let in_protocol =
        class.is_some_and(|class| class.child_text("superclasses").contains("Protocol"));
    is_marked || in_protocol || body.named_children().any(|statement| statement.text() == "...")
}

fn around(expression: Node<'_>) -> Option<Site> {
    let expression = match expression.kind() {
        "as_pattern" | "list_splat" | "dictionary_splat" => expression.named_children().next()?,
        "keyword_argument" => expression.child("value")?,
        _ => expression,
    };
    // The grammar reads `with (a as b):` as an expression in parentheses.
    let inner = expression.child_of_kind("as_pattern");
    match inner.filter(|_| matches!(expression.kind(), "parenthesized_expression" | "tuple")) {
        Some(pattern) => around(pattern),
        None => Some(Site::around(expression, "(", " or (", "))")),
    }
}

fn site(node: Node<'_>) -> Option<Site> {
    if is_lambda_body(node) {
        return around(node);
    }
    match node.kind() {
        "if_statement" | "elif_clause" | "while_statement" => around(node.child("condition")?),
        "for_statement" => around(node.child("right")?),
        "match_statement" => around(node.child("subject")?),
        "with_statement" => {
            around(node.child_of_kind("with_clause")?.child_of_kind("with_item")?.child("value")?)
        }
        "try_statement" | "except_clause" | "except_group_clause" | "case_clause" => {
            first_site(node.child_of_kind("block")?)
        }
        "decorated_definition" => around(node.child_of_kind("decorator")?.named_children().next()?),
        "class_definition" => {
            let base = node.child("superclasses").and_then(|bases| bases.named_children().next());
            base.map_or_else(|| first_site(node.child("body")?), around)
        }
        "function_definition" => {
            around(node.child("parameters")?.subtree().find(|part| is_eager_call(*part, node))?)
        }
        "future_import_statement" => None,
        _ if is_docstring(node) => None,
        _ => Some(Site::before(node)),
    }
}

/// Whether a node is a call that is made when a function is defined, for a default value.
fn is_eager_call(node: Node<'_>, function: Node<'_>) -> bool {
    let mut holders = node.ancestors().take_while(|up| up.index != function.index);
    node.kind() == "call" && holders.all(|up| !matches!(up.kind(), "lambda" | "type"))
}

/// The first place in a block at which anything is run.
fn first_site(block: Node<'_>) -> Option<Site> {
    block.named_children().find_map(site)
}

fn entry(function: Node<'_>) -> Option<Site> {
    let body = function.child("body")?;
    match function.kind() {
        "lambda" => around(body),
        _ if is_abstract(function) => None,
        _ => first_site(body).or_else(|| {
            let docstring = body.named_children().next().filter(|first| is_docstring(*first))?;
            Some(Site::at(docstring.end(), ";", ""))
        }),
    }
}

/// The flag is a global of its own, which is the fastest thing to test. It is true until the hit,
/// so the probe also does nothing once an exiting interpreter has cleared the globals.
fn probe(target: Target<'_>, probe: usize) -> String {
    let file = target.file;
    format!("(_proofrun{file}_{probe} and _proofrun{file}({probe}))")
}

/// Defines the flags and the function that makes a hit, before any of the file's own code runs.
/// It is one expression, and uses no name that the file could have given another meaning.
fn support(root: Node<'_>, target: Target<'_>, load: usize) -> Support {
    let name = format!("_proofrun{}", target.file);
    // The path is in a string inside a string, so it is escaped twice.
    let prefix = hit_prefix(target, hex_bytes).replace('\\', r"\\");
    let program = [
        "from posix import mkdir",
        "def hit(probe):",
        &format!(" try: mkdir(b'{prefix}' + b'%d' % probe)"),
        " except Exception: pass",
        &format!(" module['{name}_%d' % probe] = False"),
        &format!("module.update(('{name}_%d' % probe, True) for probe in range({load}))"),
        &format!("module['{name}'] = hit"),
        &format!("hit({load})"),
    ]
    .join(r"\n");
    let globals = "(lambda: 0).__globals__";
    let setup = format!(
        "('{name}' not in {globals} and \
         __import__('builtins').exec(\"{program}\", {{'__name__': '{name}', 'module': {globals}}}))"
    );
    match first_site(root) {
        Some(site) => {
            Support { insertions: vec![(site, setup)], sees_load: true, ..Support::default() }
        }
        None => Support { appendix: setup + "\n", sees_load: true, ..Support::default() },
    }
}
