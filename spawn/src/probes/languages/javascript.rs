//! JavaScript and TypeScript, with JSX, and the scripts of Vue and Svelte. Their grammars name
//! nodes alike, so the rows differ only in how they get their code.

use std::iter::successors;
use std::path::Path;

use super::super::language::{
    Language, Role, Script, Site, Spelling, Support, callback, hit_prefix, quoted,
};
use super::super::syntax::Node;
use super::super::types::{PAGE_PREFIX, Target};
use super::component;
use super::simplify::simplify;

/// How many siblings are searched for one that runs, from an import or an empty case.
const MAX_NEARBY: usize = 200;

/// How many levels above a node are searched for a decorator or a `declare`.
const MAX_HOLDERS: usize = 30;

/// How many flags one object holds. V8 makes an object of over 1,020 properties into a hash table,
/// and a hot loop that reads from one is ten times slower.
const FLAGS_PER_GROUP: usize = 500;

pub const JAVASCRIPT: Language = Language {
    extensions: &["js", "mjs", "cjs", "jsx"],
    interpreters: &["node", "nodejs"],
    script: |text| simplify(Script::whole(tree_sitter_javascript::LANGUAGE, text)),
    tolerates_errors: false,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry,
    probe,
    support,
};

pub const TYPESCRIPT: Language = Language {
    extensions: &["ts", "mts", "cts"],
    interpreters: &["bun", "deno", "tsx", "ts-node"],
    script: |text| simplify(Script::whole(tree_sitter_typescript::LANGUAGE_TYPESCRIPT, text)),
    // The grammar lacks several forms of type.
    tolerates_errors: true,
    ..JAVASCRIPT
};

pub const TSX: Language = Language {
    extensions: &["tsx"],
    interpreters: &[],
    script: |text| simplify(Script::whole(tree_sitter_typescript::LANGUAGE_TSX, text)),
    ..TYPESCRIPT
};

pub const COMPONENT: Language = Language {
    extensions: &["vue", "svelte"],
    interpreters: &[],
    script: |text| simplify(component::script(text)),
    ..TYPESCRIPT
};

/// Whether a file is named like `a.d.ts` or `a.d.css.ts`, in which TypeScript allows no statement.
pub fn is_declaration_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with("ts") && name.contains(".d.")
}

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "hash_bang_line" => Spelling::Directive,
        "comment" if instructs_a_tool(node.text()) => Spelling::Directive,
        "comment" | "html_comment" => Spelling::Ignored,
        "type_annotation" | "type_arguments" | "type_parameters" => Spelling::Directive,
        ";" if node.parent_kind() != "for_statement" => Spelling::Ignored,
        "," if node.is_trailing_comma() => Spelling::Ignored,
        "empty_statement" | "statement_block" if is_listed(node) && is_empty(node) => {
            Spelling::Ignored
        }
        "jsx_expression" if is_empty(node) => Spelling::Ignored,
        "(" | ")" | "{" | "}" if node.parent().is_some_and(is_layout) => Spelling::Ignored,
        "string" if node.is_named() => {
            let content = node.code(node.start() + 1..node.end().saturating_sub(1));
            Spelling::Text(format!("'{content}'").into())
        }
        "jsx_text" => match jsx_text(node.text()) {
            text if text.is_empty() => Spelling::Ignored,
            text => Spelling::Text(text.into()),
        },
        _ if is_layout(node) => Spelling::Layout,
        _ => Spelling::Plain,
    }
}

fn instructs_a_tool(comment: &str) -> bool {
    let words = comment.trim_start_matches(['/', '*']).trim_start();
    let names_an_option = words
        .strip_prefix("webpack")
        .is_some_and(|rest| rest.starts_with(|character: char| character.is_ascii_uppercase()));
    names_an_option
        || ["<reference", "@jsx", "@vite-ignore"].iter().any(|start| words.starts_with(start))
}

fn is_empty(node: Node<'_>) -> bool {
    node.named_children().next().is_none()
}

/// Whether a node only groups its children, so that a formatter may add or remove it.
fn is_layout(node: Node<'_>) -> bool {
    match node.kind() {
        "formal_parameters" | "required_parameter" => true,
        "statement_block" => !is_listed(node),
        // The parentheses of `(a?.b).c` end the optional chain.
        "parenthesized_expression" => {
            let is_chain =
                |inner: Node<'_>| inner.child("object").or(inner.child("function")).is_some();
            !(matches!(node.field(), Some("object" | "function")) && node.children().any(is_chain))
        }
        _ => false,
    }
}

/// Text between tags as it is shown, which is without the space around each line break.
fn jsx_text(text: &str) -> String {
    let last = text.matches('\n').count();
    let lines = text.split('\n').enumerate().map(|(index, line)| {
        let line = if index > 0 { line.trim_ascii_start() } else { line };
        if index < last { line.trim_ascii_end() } else { line }
    });
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

fn role(node: Node<'_>) -> Role {
    if !node.is_named() || node.is_error() {
        return Role::Part;
    }
    match node.kind() {
        "decorator" if node.parent_kind() == "method_definition" => Role::Part,
        "decorator" if node.parent_kind().ends_with("_parameter") => Role::Part,
        "decorator" => Role::Attribute,
        "function_declaration" | "generator_function_declaration" | "method_definition" => {
            Role::Function(quoted(node.child_text("name")))
        }
        _ if is_closure(node) => closure_role(node),
        _ if is_scope(node) => Role::Scope(quoted(node.child_text("name"))),
        "switch_case" | "switch_default" | "catch_clause" => Role::Statement,
        "finally_clause" => Role::Declaration,
        "field_definition" | "public_field_definition" => match node.child("value") {
            Some(value) if !is_closure(value) => Role::Statement,
            _ => Role::Declaration,
        },
        "statement_block" | "empty_statement" => Role::Part,
        // Compilers read a closure in a decorator, and accept only a plain expression there.
        _ if is_arrow_body(node) && is_inside(node, "decorator") => Role::Part,
        _ if is_arrow_body(node) => Role::Statement,
        _ if !is_listed(node) && !is_lone_body(node) => Role::Part,
        _ if is_inside(node, "ambient_declaration") => Role::Declaration,
        _ => match content(node) {
            Content::Code => Role::Statement,
            Content::Import if is_near_code(node) => Role::Statement,
            _ => Role::Declaration,
        },
    }
}

fn is_closure(node: Node<'_>) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression" | "generator_function")
}

fn is_scope(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "class" | "class_declaration" | "abstract_class_declaration" | "internal_module" | "module"
    )
}

/// Whether an expression only groups its first child, or gives it a type.
fn is_wrapper(node: Node<'_>) -> bool {
    matches!(node.kind(), "parenthesized_expression" | "as_expression" | "satisfies_expression")
}

fn is_definition(value: Node<'_>) -> bool {
    let mut inwards = successors(Some(value), |node| node.named_children().next());
    inwards.find(|node| !is_wrapper(*node)).is_some_and(|it| is_closure(it) || is_scope(it))
}

fn closure_role(closure: Node<'_>) -> Role {
    let holder = closure.ancestors().find(|holder| !is_wrapper(*holder)).unwrap_or(closure);
    let name = |field| quoted(holder.child_text(field));
    match holder.kind() {
        "variable_declarator" | "public_field_definition" => Role::Function(name("name")),
        "field_definition" => Role::Function(name("property")),
        "assignment_expression" => Role::Function(name("left")),
        "export_statement" => Role::Function("default".into()),
        "pair" => Role::Closure(name("key")),
        _ => match closure.child("name") {
            Some(own) => Role::Function(quoted(own.text())),
            None => callback(closure),
        },
    }
}

fn is_inside(node: Node<'_>, kind: &str) -> bool {
    node.ancestors().take(MAX_HOLDERS).any(|holder| holder.kind() == kind)
}

fn is_arrow_body(node: Node<'_>) -> bool {
    node.parent_kind() == "arrow_function" && node.field() == Some("body")
}

/// Whether a node is in a list of statements.
fn is_listed(node: Node<'_>) -> bool {
    match node.parent_kind() {
        "program" | "statement_block" => true,
        "switch_case" | "switch_default" => node.field() == Some("body"),
        _ => false,
    }
}

/// Whether a node is the whole body of a branch or a loop.
fn is_lone_body(node: Node<'_>) -> bool {
    match node.parent_kind() {
        "else_clause" => true,
        "if_statement" => node.field() == Some("consequence"),
        "for_statement" | "for_in_statement" | "while_statement" | "do_statement"
        | "with_statement" => node.field() == Some("body"),
        _ => false,
    }
}

/// What a statement amounts to when the program runs.
#[derive(PartialEq)]
enum Content {
    Nothing,
    /// It only passes names between files.
    Import,
    /// It only defines functions or classes.
    Definition,
    Code,
}

fn content(node: Node<'_>) -> Content {
    let is_of_types = || node.child_of_kind("type").is_some();
    match node.kind() {
        "hash_bang_line"
        | "empty_statement"
        | "ambient_declaration"
        | "function_signature"
        | "interface_declaration"
        | "type_alias_declaration" => Content::Nothing,
        "enum_declaration" if node.child_of_kind("const").is_some() => Content::Nothing,
        "statement_block" if is_empty(node) => Content::Nothing,
        "import_statement" | "export_statement" if is_of_types() => Content::Nothing,
        "import_statement" if node.named_children().count() == 1 => Content::Code,
        "import_statement" | "import_alias" => Content::Import,
        "export_statement" => match node.child("declaration").or(node.child("value")) {
            Some(exported) => content(exported),
            None if node.child_of_kind("=").is_some() => Content::Code,
            None => Content::Import,
        },
        "expression_statement" => node.named_children().next().map_or(Content::Code, |inner| {
            if inner.kind() == "string" { Content::Nothing } else { content(inner) }
        }),
        "assignment_expression" if node.child("right").is_some_and(is_definition) => {
            Content::Definition
        }
        "lexical_declaration" | "variable_declaration"
            if node.named_children().all(|one| one.child("value").is_some_and(is_definition)) =>
        {
            Content::Definition
        }
        "function_declaration" | "generator_function_declaration" => Content::Definition,
        _ if is_definition(node) => Content::Definition,
        _ => Content::Code,
    }
}

/// A file of only types and imports may never be loaded, since compilers and bundlers skip it.
fn is_near_code(import: Node<'_>) -> bool {
    let mut nearby = import.later().take(MAX_NEARBY).chain(import.earlier().take(MAX_NEARBY));
    nearby.any(|other| {
        other.is_named() && matches!(content(other), Content::Code | Content::Definition)
    })
}

/// Where a node's last token ends. The parser puts a comment that follows into some nodes.
fn end_of(node: Node<'_>) -> usize {
    successors(Some(node), |node| node.children().last()).last().unwrap_or(node).end()
}

fn wrapped(node: Node<'_>, open: &str, between: &'static str, close: &'static str) -> Site {
    Site { close: Some((end_of(node), close)), ..Site::at(node.start(), open, between) }
}

fn site(node: Node<'_>) -> Option<Site> {
    match node.kind() {
        // The compiler infers types through a `return` as it does from an arrow's expression.
        _ if is_arrow_body(node) => Some(wrapped(node, "{", ";return ", "}")),
        "catch_clause" => entry(node),
        // A probe in an empty case would make it one that falls through.
        "switch_case" | "switch_default" => {
            let mut cases = [node].into_iter().chain(node.later().take(MAX_NEARBY));
            cases.find_map(|case| case.child("body")).map(before)
        }
        "field_definition" | "public_field_definition" => field_site(node),
        _ if is_lone_body(node) => Some(wrapped(node, "{", ";", "}")),
        _ if is_prologue(node) => {
            let next = node.later().take(MAX_NEARBY).find(|next| !is_prologue(*next));
            Some(next.map_or_else(|| after(node), before))
        }
        _ => Some(before(node)),
    }
}

/// Frameworks look for a bare call as a field's value, a class takes the field's name, and
/// TypeScript may have to read the field's type off its value.
fn field_site(field: Node<'_>) -> Option<Site> {
    let value = field.child("value")?;
    let needs_no_inference = field.kind() == "field_definition" || field.child("type").is_some();
    let can_be_wrapped = needs_no_inference && !matches!(value.kind(), "call_expression" | "class");
    can_be_wrapped.then(|| wrapped(value, "(", ",", ")"))
}

/// The site for a statement in a list. It leaves a JSDoc comment with the statement, since that
/// can give its type.
fn before(statement: Node<'_>) -> Site {
    let previous = statement.earlier().next().filter(|node| node.kind() != "hash_bang_line");
    let gap = previous.map_or(0, end_of)..statement.start();
    match previous {
        _ if !statement.code(gap.clone()).contains("/**") => Site::before(statement),
        Some(_) => Site::at(gap.start, ";", ";"),
        // Nothing can go before the comment that starts a file.
        None if is_overload(statement) => Site::before(statement),
        None => after(statement),
    }
}

fn after(statement: Node<'_>) -> Site {
    Site::at(end_of(statement), ";", ";")
}

/// Whether a node can be among those that start a block, and that no probe may precede. A directive
/// such as `"use strict"` would stop being one, and Vue's type checker would miss an import.
fn is_prologue(node: Node<'_>) -> bool {
    let runs_nothing = matches!(content(node), Content::Nothing | Content::Import);
    node.kind() == "import_statement" || (runs_nothing && !is_overload(node))
}

/// Nothing can come between an overload and its function.
fn is_overload(statement: Node<'_>) -> bool {
    statement.child("declaration").unwrap_or(statement).kind() == "function_signature"
}

fn first_site(block: Node<'_>) -> Option<Site> {
    block.named_children().find(|node| !is_prologue(*node)).map(before)
}

fn entry(function: Node<'_>) -> Option<Site> {
    let body = function.child("body")?;
    if body.kind() != "statement_block" {
        return site(body);
    }
    first_site(body).or_else(|| Some(Site::at(body.child_of_kind("}")?.start(), ";", ";")))
}

/// A probe uses no name from around it, so it survives minifying and `toString()`.
///
/// Its flag is in a group, which is a hidden property of `Boolean.prototype`. An engine folds that
/// into a constant, and reaches it without a global, which is slow under Jest. The way there also
/// has the type `any`, so one text passes a strict compiler as both JavaScript and TypeScript. It
/// must not start with a bracket, which would continue a line that has no semicolon.
///
/// The first hit keeps `mkdirSync`, so that a test that later replaces it sees no probe. Before
/// 20.16, Node can reach its file system from a module only through `binding`.
fn probe(target: Target<'_>, probe: usize) -> String {
    let groups = "true.constructor.prototype";
    let file = target.file;
    let group = format!("proofrun{file}_{}", probe / FLAGS_PER_GROUP);
    let prefix = hit_prefix(target, |character| {
        character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\u{unit:04x}")).collect()
    });
    format!(
        "{groups}.{group}&&{groups}.{group}.hit{probe}||function(){{try{{\
         var f={groups},g=f;g=globalThis;\
         var d=g.Object.defineProperty,p=g.process||{{}},h='{prefix}{probe}';\
         d(d(f,'{group}',{{value:f.{group}||{{}}}}).{group},'hit{probe}',{{value:true}});\
         if(p.getBuiltinModule)\
         d(f,'proofrun',{{value:f.proofrun||p.getBuiltinModule('fs').mkdirSync}}).proofrun(h);\
         else if(p.pid)(p=p.binding('fs')).mkdir(h,511,false,p.kUsePromises).catch(g.Object);\
         else if(g.location)g.console.debug('{PAGE_PREFIX}{file}-{probe}')\
         }}catch(e){{}}}}()"
    )
}

fn support(root: Node<'_>, target: Target<'_>, load: usize) -> Support {
    Support::load_at(first_site(root), probe(target, load))
}
