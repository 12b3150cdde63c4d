//! Go. A probe calls a function at the end of the file, which the compiler inlines to the test of
//! a flag.

use super::super::language::{
    Language, Role, Script, Site, Spelling, Support, callback, hex_bytes, hit_prefix, quoted,
};
use super::super::syntax::Node;
use super::super::types::Target;

pub const GO: Language = Language {
    extensions: &["go"],
    interpreters: &[],
    script: |text| Script::whole(tree_sitter_go::LANGUAGE, text),
    tolerates_errors: false,
    spelling,
    role,
    is_test: |_| false,
    site,
    entry: |function| Site::inside(function.child("body")?),
    probe: |target, probe| format!("_proofrun{}({probe})", target.file),
    support,
};

/// How many line comments are looked past, to find an `import "C"`.
const MAX_PREAMBLE_LINES: usize = 100;

fn spelling(node: Node<'_>) -> Spelling<'_> {
    match node.kind() {
        "comment" if is_directive(node) => Spelling::Directive,
        "comment" | ";" | "\n" | "empty_statement" => Spelling::Ignored,
        "," if node.is_trailing_comma() => Spelling::Ignored,
        "statement_list" => Spelling::Layout,
        "interpreted_string_literal" | "raw_string_literal" => Spelling::Text(node.text().into()),
        _ => Spelling::Plain,
    }
}

/// An instruction to the compiler, or the C code that precedes `import "C"`.
fn is_directive(comment: Node<'_>) -> bool {
    let is_preamble = || {
        let rest = comment.code(comment.end()..comment.parent().map_or(0, Node::end));
        let mut lines = rest.lines().skip(1).take(MAX_PREAMBLE_LINES);
        lines.find(|line| !line.starts_with("//")).is_some_and(|line| line == "import \"C\"")
    };
    ["//go:", "// +build", "//export "].iter().any(|start| comment.text().starts_with(start))
        || (comment.parent_kind() == "source_file" && is_preamble())
}

fn role(node: Node<'_>) -> Role {
    match node.kind() {
        "function_declaration" => Role::Function(node.child_text("name").into()),
        "method_declaration" => Role::Function(method_name(node)),
        "func_literal" => closure_role(node),
        "var_spec" if node.child("value").is_some() && global_declaration(node).is_some() => {
            Role::Statement
        }
        "labeled_statement" | "label_name" | "const_declaration" | "type_declaration" => Role::Part,
        _ if is_case(node) || is_else_if(node) => Role::Statement,
        _ if node.is_named()
            && matches!(node.parent_kind(), "statement_list" | "labeled_statement") =>
        {
            Role::Statement
        }
        _ => Role::Part,
    }
}

fn method_name(method: Node<'_>) -> String {
    let mut receiver = method.child("receiver").into_iter().flat_map(Node::subtree);
    let owner = receiver.find(|part| part.kind() == "type_identifier").map_or("", Node::text);
    format!("{owner}.{}", method.child_text("name"))
}

/// Names a closure after the variable or field that it is the value of, if there is one.
fn closure_role(closure: Node<'_>) -> Role {
    match closure.ancestors().nth(1) {
        Some(holder) if holder.kind() == "var_spec" => {
            Role::Closure(holder.child_text("name").into())
        }
        Some(holder) if holder.kind() == "keyed_element" => {
            Role::Closure(quoted(holder.child_text("key")))
        }
        _ => callback(closure),
    }
}

/// The `var` declaration that holds a variable, if it is outside any function.
fn global_declaration(variable: Node<'_>) -> Option<Node<'_>> {
    variable.ancestors().take(2).find(|holder| holder.parent_kind() == "source_file")
}

fn is_case(node: Node<'_>) -> bool {
    matches!(node.kind(), "expression_case" | "type_case" | "communication_case" | "default_case")
}

fn is_else_if(node: Node<'_>) -> bool {
    node.kind() == "if_statement" && node.field() == Some("alternative")
}

fn site(node: Node<'_>) -> Option<Site> {
    match node.kind() {
        // It follows the declaration, so that `//go:embed` and the like stay next to it.
        "var_spec" => Some(Site::at(global_declaration(node)?.end(), ";func init(){", "}")),
        _ if is_case(node) => node.child_of_kind(":").map(Site::after),
        _ if is_else_if(node) => Some(Site::in_braces(node)),
        // `break` and `continue` need these to follow their label at once.
        "for_statement"
        | "select_statement"
        | "expression_switch_statement"
        | "type_switch_statement" => {
            let labels = node.ancestors().take_while(|up| up.kind() == "labeled_statement");
            Some(Site::before(labels.last().unwrap_or(node)))
        }
        _ => Some(Site::before(node)),
    }
}

/// The race detector is told to overlook the flags. Atomic ones would order the goroutines that
/// share them, and so hide the program's own races.
fn support(root: Node<'_>, target: Target<'_>, load: usize) -> Support {
    let name = format!("_proofrun{}", target.file);
    let prefix = hit_prefix(target, hex_bytes);
    let imports = format!("import({name}syscall \"syscall\";{name}strconv \"strconv\")");
    let package = root.child_of_kind("package_clause");
    let appendix = format!(
        "
var {name}flags [{load} + 1]bool

//go:norace
func {name}(probe int) {{
	if !{name}flags[probe] {{
		{name}hit(probe)
	}}
}}

//go:norace
//go:noinline
func {name}hit(probe int) {{
	_ = {name}syscall.Mkdir(\"{prefix}\"+{name}strconv.Itoa(probe), 0777)
	{name}flags[probe] = true
}}

func init() {{ {name}({load}) }}
"
    );
    let insertions = Vec::from_iter(package.map(|it| (Site::at(it.end(), ";", ""), imports)));
    Support { insertions, appendix, sees_load: true }
}
