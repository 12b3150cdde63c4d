//! C, for GCC and Clang. A probe is a macro that is defined at the top of the file, without any
//! header. What it uses is weak and hidden, so an `inline` function in a header can use it too.

use super::super::language::{Language, Role, Script, Site, Spelling, Support, hit_prefix, quoted};
use super::super::syntax::Node;
use super::super::types::Target;

pub const C: Language = Language {
    extensions: &["c", "h"],
    interpreters: &[],
    script,
    tolerates_errors: true,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry,
    probe: |target, probe| format!("PROOFRUN{}({probe})", target.file),
    support,
};

/// How many macros that declare something are looked past, to find a plain declaration.
const MAX_DECLARING_MACROS: usize = 8;

/// C++ shares the extension `.h`, and the grammar misreads it. Such a file is taken to hold no code.
fn script(text: &str) -> Script<'_> {
    let lines = || text.lines().map(str::trim);
    let is_cpp = lines().zip(lines().skip(1).chain([""])).any(|(line, next)| {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        let opens_a_block = line.ends_with('{') || next == "{";
        starts_with(&["template <", "template<"])
            || (starts_with(&["namespace ", "class "]) && opens_a_block)
    });
    let whole = Script::whole(tree_sitter_c::LANGUAGE, text);
    if is_cpp { Script { code: "".into(), markup: lines().collect(), ..whole } } else { whole }
}

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "comment" | "\n" => Spelling::Ignored,
        "," if node.is_trailing_comma() => Spelling::Ignored,
        "string_literal" => Spelling::Text(node.text().into()),
        "preproc_arg" => Spelling::Text(node.text().trim_end().into()),
        _ if is_an_unreadable_body(node) => Spelling::Text(node.text().into()),
        _ if node.is_error() && comes_from_a_macro(node) => Spelling::Text(node.text().into()),
        _ => Spelling::Plain,
    }
}

/// Whether an error leaves the bounds of the statements around it clear, as those of
/// `int EXPORT f()`, `va_arg(list, char *)` and `FOR_EACH(item, list) {}` do.
fn comes_from_a_macro(error: Node<'_>) -> bool {
    let is_a_whole_statement = error.kind() == ";" && error.earlier().next().is_none();
    !is_a_whole_statement
        && !error.subtree().any(|part| {
            matches!(part.kind(), "{" | "}" | "if" | "else" | "for" | "while" | "do")
                || part.kind().starts_with('#')
                || part.kind() == "preproc_directive"
                || part.text() == ";"
        })
}

/// Whether a node is a function's body whose statements cannot be told apart, as when an `#if`
/// divides one. It counts as a single statement, if a brace in the first column confirms its end.
fn is_an_unreadable_body(node: Node<'_>) -> bool {
    let misleads = |part: Node<'_>| match part.kind() {
        "type_identifier" => part.text() == "else",
        _ => part.is_error() && !comes_from_a_macro(part),
    };
    node.kind() == "compound_statement"
        && node.parent().is_some_and(|parent| function_name(parent).is_some())
        && node.text().find("\n}").is_some_and(|at| at + 2 == node.text().len())
        && node.subtree().any(misleads)
}

fn role(node: Node<'_>) -> Role {
    match function_name(node) {
        Some(name) => Role::Function(name),
        None if is_a_macros_body(node) => {
            Role::Function(quoted(node.earlier().next().map_or("", Node::text)))
        }
        None if is_statement(node) => Role::Statement,
        None => Role::Part,
    }
}

/// The grammar also finds functions in C++'s `class A {}`, and in a loop such as `EACH(item) {}`.
fn function_name(node: Node<'_>) -> Option<String> {
    if node.kind() != "function_definition" || in_a_function(node) {
        return None;
    }
    let declarator = node.child("declarator")?;
    let calls = declarator.subtree().take_while(|part| part.kind() != "parameter_list");
    match calls.filter(|part| part.kind() == "function_declarator").last() {
        Some(call) => Some(quoted(call.child_text("declarator").trim_matches(['(', ')']))),
        None if declarator.kind() == "parenthesized_declarator" => {
            Some(quoted(node.code(node.start()..declarator.end())))
        }
        None => None,
    }
}

/// Whether a node is the body of a function that a macro starts, as `TEST(suite, name) {}` does.
fn is_a_macros_body(node: Node<'_>) -> bool {
    node.kind() == "compound_statement"
        && node.parent_kind() != "function_definition"
        && !in_a_function(node)
        && node.earlier().next().is_some_and(|call| is_a_macro_call(call) && is_cut_short(call))
}

fn in_a_function(node: Node<'_>) -> bool {
    node.ancestors().any(|up| up.kind() == "compound_statement")
}

fn is_statement(node: Node<'_>) -> bool {
    let is_code = match node.kind() {
        "compound_statement" => return is_an_unreadable_body(node),
        "labeled_statement" | "case_statement" => false,
        "expression_statement" => node.text() != ";",
        "declaration" => is_initialised(node) && is_in_a_block(node),
        kind => kind.ends_with("_statement") && node.parent_kind() != "attributed_statement",
    };
    is_code && in_a_function(node)
}

/// Whether a declaration gives a value each time that it is reached.
fn is_initialised(declaration: Node<'_>) -> bool {
    declaration.child_of_kind("init_declarator").is_some()
        && declaration.children().all(|part| !matches!(part.text(), "static" | "constexpr"))
}

fn is_in_a_block(node: Node<'_>) -> bool {
    let parent = node.parent_kind();
    matches!(parent, "compound_statement" | "case_statement") || parent.starts_with("preproc_")
}

fn site(node: Node<'_>) -> Option<Site> {
    let is_function = |up: &Node<'_>| up.kind() == "function_definition" || is_a_macros_body(*up);
    let function = node.ancestors().filter(is_function).last()?;
    if entry(function).is_none() || node.kind() == "compound_statement" || continues_something(node)
    {
        return None;
    }
    if !is_in_a_block(node) {
        return (!is_cut_short(node)).then(|| Site::around(node, "{(void)", ";", "}"));
    }
    // In C89, what precedes a declaration is a declaration, even if it looks like a call.
    let mut rest = [node].into_iter().chain(node.later()).take(MAX_DECLARING_MACROS);
    let declares =
        rest.find(|it| !is_a_macro_call(*it)).is_some_and(|it| it.kind() == "declaration");
    if declares && node.parent_kind() != "case_statement" {
        return Some(declaration_at(node.start()));
    }
    Some(Site::at(node.start(), "(void)", ";"))
}

fn is_a_macro_call(statement: Node<'_>) -> bool {
    let name = statement.text().split(['(', ';']).next().unwrap_or_default().trim();
    statement.kind() == "expression_statement"
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && name.chars().any(|it| it.is_ascii_uppercase())
}

/// Whether a statement is bound to the text before it, as to a loop's macro or pragma.
fn continues_something(statement: Node<'_>) -> bool {
    let is_bound = |before: Node<'_>| match before.kind() {
        "preproc_call" => {
            let argument = before.child_text("argument");
            !argument.contains("diagnostic") && !argument.starts_with("warning")
        }
        _ => is_cut_short(before),
    };
    is_in_a_block(statement) && statement.earlier().next().is_some_and(is_bound)
}

/// Whether a node ends in an error, so that its true end is further on.
fn is_cut_short(node: Node<'_>) -> bool {
    let is_code = |part: &Node<'_>| part.kind() != "#endif";
    let mut end = node;
    while let Some(child) = end.children().filter(is_code).last().filter(|_| !end.is_error()) {
        end = child;
    }
    end.is_error()
}

/// A probe as a declaration, which C89 allows before other declarations.
fn declaration_at(at: usize) -> Site {
    Site::at(at, &format!(" int proofrun_at{at} __attribute__((__unused__))="), ";")
}

fn entry(function: Node<'_>) -> Option<Site> {
    if is_a_macros_body(function) {
        return Some(declaration_at(function.start() + 1));
    }
    let body = function.child("body")?;
    let signature = function.code(function.start()..body.start()).to_ascii_lowercase();
    let takes_none = signature.contains("constexpr")
        || signature.contains("naked)")
        || signature.contains("naked__");
    (!takes_none && function_name(function).is_some()).then(|| declaration_at(body.start() + 1))
}

/// The library's functions go by other names here, so that nothing conflicts with their headers.
fn support(root: Node<'_>, target: Target<'_>, load: usize) -> Support {
    let prefix = hit_prefix(target, |character| {
        character.to_string().bytes().map(|byte| format!(r"\{byte:03o}")).collect()
    });
    let (name, probe) = (format!("proofrun{}", target.file), format!("PROOFRUN{}", target.file));
    let shared = "__attribute__((__weak__, __visibility__(\"hidden\")))";
    let text = format!(
        "#if !defined({probe}) && !defined(__ASSEMBLER__)
extern int {name}_mkdirat(int, const char *, unsigned) __asm__(\"mkdirat\");
extern int *{name}_errno(void) __asm__(\"__errno_location\");
extern char {name}_flags[{load}] {shared};
char {name}_flags[{load}];
int {name}_hit(int, const char *) {shared} __attribute__((__cold__));
int {name}_hit(int {name}_probe, const char *{name}_path) {{
    int {name}_saved = *{name}_errno();
    {name}_mkdirat(-1, {name}_path, 0777);
    *{name}_errno() = {name}_saved;
    __atomic_store_n(&{name}_flags[{name}_probe], 1, __ATOMIC_RELAXED);
    return 0;
}}
#define {probe}(n) \\
    (__atomic_load_n(&{name}_flags[n], __ATOMIC_RELAXED) ? 0 : {name}_hit(n, \"{prefix}\" #n))
#endif
#line 1
"
    );
    let mark = '\u{feff}';
    let top = if root.code(0..mark.len_utf8()).starts_with(mark) { mark.len_utf8() } else { 0 };
    Support { insertions: vec![(Site::at(top, "", ""), text)], ..Support::default() }
}
