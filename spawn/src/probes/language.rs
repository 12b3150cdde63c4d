//! What a row of the table of languages has to say.

use std::borrow::Cow;

use super::syntax::Node;
use super::types::Target;

/// The most characters of source text that go into the name of a closure.
const MAX_QUOTED: usize = 60;

pub struct Language {
    pub extensions: &'static [&'static str],
    /// The programs, without a version, that the shebang of a file with no extension can name.
    pub interpreters: &'static [&'static str],
    /// Takes the code out of a file.
    pub script: fn(&str) -> Script<'_>,
    /// Whether valid code often has errors for the grammar, as macros cause. If so, a new error is
    /// tolerated outside the changed functions and statements.
    pub tolerates_errors: bool,
    pub spelling: fn(Node<'_>) -> Spelling<'_>,
    pub role: fn(Node<'_>) -> Role,
    /// Whether a function or scope holds only test code.
    pub is_test: fn(Node<'_>) -> bool,
    /// Where the probe of a statement stands.
    pub site: fn(Node<'_>) -> Option<Site>,
    /// Where the probe of a function stands. A function without one need not be entered.
    pub entry: fn(Node<'_>) -> Option<Site>,
    /// The text of one probe, on one line.
    pub probe: fn(Target<'_>, usize) -> String,
    /// What a file needs besides its probes. It is given the root and the number of the probe for
    /// the file's load, which is higher than any other.
    pub support: fn(Node<'_>, Target<'_>, usize) -> Support,
}

/// The code in a file.
pub struct Script<'a> {
    pub grammar: tree_sitter::Language,
    /// The file, with anything that is not code blanked out, so that offsets and lines still hold.
    pub code: Cow<'a, str>,
    /// What the parser is given in place of the code, to get round the gaps in its grammar. It has
    /// the same length, and decides only the shape of the tree.
    pub simplified: Option<String>,
    /// What was blanked out, less its layout. A change to it is a change with no statement.
    pub markup: String,
}

impl<'a> Script<'a> {
    /// A file that is all code.
    pub fn whole(grammar: impl Into<tree_sitter::Language>, text: &'a str) -> Self {
        Self { grammar: grammar.into(), code: text.into(), simplified: None, markup: String::new() }
    }

    pub fn parser_input(&self) -> &str {
        self.simplified.as_deref().unwrap_or(&self.code)
    }
}

/// How a node counts when two versions are compared.
pub enum Spelling<'a> {
    /// By its kind, its depth and its text.
    Plain,
    /// Neither it nor its children count, as with a comment.
    Ignored,
    /// Only its children count, as with parentheses.
    Layout,
    /// It counts as this text, and its children do not.
    Text(Cow<'a, str>),
    /// A comment that instructs a tool, or a type that is erased. It changes the file, but no statement.
    Directive,
}

/// What a node is to the program.
pub enum Role {
    /// A part of whatever holds it.
    Part,
    Statement,
    /// A function or method, or a closure that something gives a name to.
    Function(String),
    /// An anonymous closure, with a name that describes it. One that is new in a function need not
    /// be entered, just as a new branch need not be taken.
    Closure(String),
    /// A class or the like, whose name goes before those of its methods.
    Scope(String),
    /// It runs nothing itself, though it may hold statements and functions.
    Declaration,
    /// A decorator or attribute that belongs to its next sibling.
    Attribute,
}

/// A place for a probe, with the text that makes it fit there. No such text has a line break.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub at: usize,
    pub before: String,
    pub after: &'static str,
    /// Text that closes, further on, what `before` or `after` opened.
    pub close: Option<(usize, &'static str)>,
}

impl Site {
    pub fn at(at: usize, before: &str, after: &'static str) -> Self {
        Self { at, before: before.into(), after, close: None }
    }

    /// A probe as a statement of its own, just before a node.
    pub fn before(node: Node<'_>) -> Self {
        Self::at(node.start(), "", ";")
    }

    /// A probe that makes a node into `{open}{probe}{between}{node}{close}`.
    pub fn around(node: Node<'_>, open: &str, between: &'static str, close: &'static str) -> Self {
        Self { close: Some((node.end(), close)), ..Self::at(node.start(), open, between) }
    }

    /// A probe in a new pair of braces with a node.
    pub fn in_braces(node: Node<'_>) -> Self {
        Self::around(node, "{", ";", "}")
    }

    /// A probe as the first statement in a pair of braces.
    pub fn inside(block: Node<'_>) -> Option<Self> {
        block.child_of_kind("{").map(Self::after)
    }

    /// A probe as a statement that follows a token. It never parts a comment from what is next.
    pub fn after(token: Node<'_>) -> Self {
        let is_adjacent = |next: &Node<'_>| token.code(token.end()..next.start()).trim().is_empty();
        let next = token.later().next().filter(is_adjacent);
        Self::at(next.map_or(token.end(), Node::start), "", ";")
    }
}

#[derive(Default)]
pub struct Support {
    /// Text for some sites. It goes before any probe at the same offset.
    pub insertions: Vec<(Site, String)>,
    /// Lines to add at the end of the file.
    pub appendix: String,
    /// Whether this text hits the probe for the file's load.
    pub sees_load: bool,
}

impl Support {
    /// Nothing but the probe for the file's load, if there is a place for it.
    pub fn load_at(site: Option<Site>, probe: String) -> Self {
        let insertions = Vec::from_iter(site.map(|site| (site, probe)));
        Self { sees_load: !insertions.is_empty(), insertions, ..Self::default() }
    }
}

/// The start of the path of each of a file's hits, for a string literal. Every character that
/// could mean something in any language goes through `escape`.
pub fn hit_prefix(target: Target<'_>, escape: fn(char) -> String) -> String {
    let mut prefix = String::new();
    for character in target.folder.chars() {
        if character.is_ascii_alphanumeric() || "/._-".contains(character) {
            prefix.push(character);
        } else {
            prefix += &escape(character);
        }
    }
    format!("{prefix}/{}-", target.file)
}

/// A character as the `\x` escapes of its bytes.
pub fn hex_bytes(character: char) -> String {
    character.to_string().bytes().map(|byte| format!(r"\x{byte:02x}")).collect()
}

/// Source text as a part of a name: without its layout, and of a bounded length.
pub fn quoted(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(MAX_QUOTED * 10)];
    let words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let short: String = words.take(MAX_QUOTED).collect();
    short.trim_end().replace(" .", ".")
}

/// Names a closure after the call that takes it, and that call's first argument if it is a string.
/// Such a string, as a route's or an event's, makes it a function like any other, as does `return`.
/// Grammars agree on the fields `function` and `arguments`.
pub fn callback(closure: Node<'_>) -> Role {
    let holder = closure.ancestors().find(|up| up.kind() != "expression_list");
    if holder.is_some_and(|holder| holder.kind() == "return_statement") {
        return Role::Function("returned function".into());
    }
    // A call has few children, and a long list of closures must not be searched for each of them.
    let is_call =
        |node: &Node<'_>| node.children().take(8).any(|it| it.field() == Some("arguments"));
    let call = closure.ancestors().take(4).find(is_call);
    let Some(call) = call else { return Role::Closure("anonymous function".into()) };
    let callee = call.child("function").or(call.child("constructor")).map_or("", Node::text);
    // Of a chain of calls, only the last is named.
    let callee = quoted(callee.rsplit(')').next().unwrap_or(callee).trim().trim_start_matches('.'));
    let first = call.child("arguments").and_then(|list| list.named_children().next());
    match first.filter(|first| first.kind().contains("string")) {
        Some(first) => {
            let name = quoted(first.text()).replace('"', "'");
            Role::Function(format!("{callee}({name}) callback"))
        }
        None => Role::Closure(format!("{callee} callback").trim_start().into()),
    }
}
