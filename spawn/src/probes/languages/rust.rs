//! Rust. A probe is a block with a module of its own. So it works wherever a macro or `include!`
//! moves it, in every edition and under `no_std`, and no import of the file's can upset a lint.

use super::super::language::{
    Language, Role, Script, Site, Spelling, Support, callback, hit_prefix, quoted,
};
use super::super::syntax::Node;
use super::super::types::Target;

pub const RUST: Language = Language {
    extensions: &["rs"],
    interpreters: &[],
    script: |text| Script::whole(tree_sitter_rust::LANGUAGE, text),
    // The grammar trails the language, and does not know all that a macro can take.
    tolerates_errors: true,
    spelling,
    role,
    is_test,
    site,
    entry,
    probe,
    support: |_, _, _| Support::default(),
};

/// How many attributes are looked past, to find what they belong to.
const MAX_ATTRIBUTES: usize = 100;

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "line_comment" | "block_comment" | "empty_statement" => Spelling::Ignored,
        "," if node.parent_kind() == "match_arm" => Spelling::Ignored,
        "," if node.is_trailing_comma() && !makes_a_tuple(node) => Spelling::Ignored,
        "string_literal" | "raw_string_literal" => Spelling::Text(node.text().into()),
        _ => Spelling::Plain,
    }
}

/// Whether a trailing comma may be all that shows a tuple, as in `(item,)`.
fn makes_a_tuple(comma: Node<'_>) -> bool {
    matches!(comma.parent_kind(), "tuple_pattern" | "tuple_type" | "token_tree")
        && comma.earlier().all(|before| before.kind() != ",")
}

fn role(node: Node<'_>) -> Role {
    match node.kind() {
        "function_item" => Role::Function(node.child_text("name").into()),
        "impl_item" => {
            Role::Scope(quoted(node.child_text("type").split('<').next().unwrap_or_default()))
        }
        "trait_item" | "mod_item" => Role::Scope(node.child_text("name").into()),
        "attribute_item" => {
            let owner =
                node.later().take(MAX_ATTRIBUTES).find(|next| next.kind() != "attribute_item");
            let takes_it = owner.is_some_and(|it| it.kind() == "function_item" || is_statement(it));
            if takes_it { Role::Attribute } else { Role::Part }
        }
        "closure_expression" if !is_statement(node) => closure_role(node),
        _ if is_statement(node) => Role::Statement,
        _ => Role::Part,
    }
}

/// Names a closure after the `static` or `const` that holds it, which only matters outside functions.
fn closure_role(closure: Node<'_>) -> Role {
    match closure.ancestors().find(|up| matches!(up.kind(), "static_item" | "const_item")) {
        Some(item) => Role::Closure(item.child_text("name").into()),
        None => callback(closure),
    }
}

fn is_statement(node: Node<'_>) -> bool {
    let kind = node.kind();
    match node.parent_kind() {
        "block" => {
            let is_item = kind.ends_with("_item")
                || matches!(
                    kind,
                    "use_declaration" | "extern_crate_declaration" | "macro_definition"
                );
            node.is_named() && !is_item && !matches!(kind, "label" | "empty_statement")
        }
        "match_block" => kind == "match_arm",
        "else_clause" => kind == "if_expression",
        "closure_expression" => node.field() == Some("body") && kind != "block",
        _ => false,
    }
}

/// The attributes of a node, nearest first.
fn attributes(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.earlier().take_while(|before| before.kind() == "attribute_item")
}

/// The words of an attribute that are outside its strings.
fn words(attribute: Node<'_>) -> impl Iterator<Item = &str> {
    let tokens = attribute.subtree().filter(|it| it.is_leaf() && it.kind() != "string_content");
    tokens.map(Node::text).filter(|text| text.starts_with(char::is_alphabetic))
}

fn is_test(item: Node<'_>) -> bool {
    attributes(item).any(|attribute| {
        let path = attribute.text().split(['(', ']', '=']).next().unwrap_or_default();
        let words: Vec<_> = words(attribute).collect();
        matches!(words[..], ["cfg", "test"] | ["cfg", "all", "test", ..])
            || ["test", "bench", "test_case"].iter().any(|name| path.ends_with(name))
    })
}

/// Whether the compiler may have to evaluate a node, or allows only assembly there.
fn is_off_limits(node: Node<'_>) -> bool {
    for holder in node.ancestors() {
        match holder.kind() {
            "closure_expression" | "async_block" => return false,
            "function_item" => {
                let modifiers = holder.child_of_kind("function_modifiers");
                let mut words = attributes(holder).flat_map(words);
                return modifiers.is_some_and(|it| it.child_of_kind("const").is_some())
                    || words.any(|word| matches!(word, "const" | "const_fn" | "naked"));
            }
            "const_block" | "type_arguments" | "const_item" | "static_item" | "enum_variant" => {
                return true;
            }
            _ if holder.field() == Some("length") => return true,
            _ => {}
        }
    }
    true
}

fn site(node: Node<'_>) -> Option<Site> {
    if is_off_limits(node) {
        return None;
    }
    match node.parent_kind() {
        "block" => Some(before_statement(node)),
        "match_block" => start_of(node.child("value")?),
        _ => start_of(node),
    }
}

fn entry(function: Node<'_>) -> Option<Site> {
    start_of(function.child("body").filter(|body| !is_off_limits(*body))?)
}

/// The probe takes a copy of each `cfg`, so that it is left out whenever the statement is.
fn before_statement(statement: Node<'_>) -> Site {
    let mut conditions = String::new();
    for attribute in attributes(statement).filter(|it| words(*it).next() == Some("cfg")) {
        for token in attribute.subtree().filter(|part| part.is_leaf()) {
            if !token.ancestors().take(2).any(Node::is_extra) {
                conditions += token.text();
            }
        }
    }
    Site::at(attributes(statement).last().unwrap_or(statement).start(), &conditions, ";")
}

/// A probe that is hit just before an expression is evaluated.
fn start_of(expression: Node<'_>) -> Option<Site> {
    match expression.kind() {
        "block" => {
            let is_inner = |it: &Node<'_>| {
                it.kind() == "inner_attribute_item"
                    || (it.is_extra() && it.child("inner").is_some())
            };
            let last_inner = expression.children_and_comments().filter(is_inner).last();
            last_inner.map(Site::after).or_else(|| Site::inside(expression))
        }
        "parenthesized_expression" => start_of(expression.named_children().next()?),
        // At the end of a block, `unsafe { a } + b` would be read as two statements.
        _ if expression.parent_kind() != "match_arm" && starts_with_a_block(expression) => {
            let opening = if expression.parent_kind() == "closure_expression" {
                Site::around(expression, "{", ";return ", "}")
            } else {
                Site::around(expression, "{", ";(", ")}")
            };
            Some(opening)
        }
        _ => Some(Site::in_braces(expression)),
    }
}

/// Whether an expression's first operand ends with a brace.
fn starts_with_a_block(expression: Node<'_>) -> bool {
    let operands = expression.subtree().skip(1);
    operands.take_while(|it| it.start() == expression.start()).any(|it| it.text().ends_with('}'))
}

/// Safe code cannot restore `errno`, which the next statement may be about to read. So a hit makes
/// only calls that succeed: it makes a folder under another name, and renames it over any other.
fn probe(target: Target<'_>, probe: usize) -> String {
    let prefix = hit_prefix(target, |character| character.escape_unicode().to_string());
    format!(
        "#[cfg(unix)] {{ mod _proofrun {{ extern crate std as s; \
         use self::s::sync::atomic::{{AtomicBool, Ordering}}; \
         static HIT: AtomicBool = AtomicBool::new(false); \
         #[inline(always)] pub(super) fn probe() {{ if !HIT.load(Ordering::Relaxed) {{ hit() }} }} \
         #[cold] #[inline(never)] fn hit() {{ if !HIT.swap(true, Ordering::Relaxed) {{ \
         let new = \"{prefix}{probe}.new\"; let _made = s::fs::create_dir(new); \
         let _named = s::fs::rename(new, \"{prefix}{probe}\"); }} }} }} _proofrun::probe() }}"
    )
}
