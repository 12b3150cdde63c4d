//! The one walker. It reduces a file to its functions and statements, each with a digest of the
//! tokens that are its own.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::successors;
use std::ops::Range;

use super::language::{Language, Role, Spelling};
use super::syntax::{Node, Syntax};

#[derive(Default)]
pub struct Outline {
    /// A digest of everything but comments and layout.
    pub digest: u64,
    /// The statements outside any function.
    pub top_level: Vec<Statement>,
    pub functions: Vec<Function>,
    /// A digest of the text of each syntax error.
    pub errors: Vec<u64>,
}

pub struct Function {
    pub node: usize,
    /// Its name, after that of its class.
    pub name: String,
    /// For an anonymous closure, the index of the function that it is in.
    pub holder: Option<usize>,
    /// A digest of its name and of the names of all that holds it.
    pub address: u64,
    /// How many earlier functions have that address, as the variants for two systems do.
    pub namesakes: usize,
    /// A digest of its signature, its decorators and whatever else is in none of its statements.
    pub header: u64,
    pub statements: Vec<Statement>,
    pub is_test: bool,
    pub has_error: bool,
}

pub struct Statement {
    pub node: usize,
    /// A digest of its own tokens, and of the kinds of the blocks that it is in.
    pub digest: u64,
    /// Its own text, which nested statements and functions divide into spans.
    pub spans: Vec<Span>,
    pub has_error: bool,
}

pub struct Span {
    pub bytes: Range<usize>,
    pub digest: u64,
}

/// What a token belongs to.
#[derive(Clone, Copy, Default, PartialEq)]
enum Owner {
    #[default]
    Nothing,
    Function(usize),
    /// An index into the statements of a function, or of the top level.
    Statement(Option<usize>, usize),
    /// The attributes that are waiting for the next function or statement.
    Attributes,
}

/// What a node inherits from its parent.
#[derive(Clone, Copy, Default)]
struct Context<'a> {
    owner: Owner,
    function: Option<usize>,
    /// An index into the walker's scopes.
    scope: Option<usize>,
    address: u64,
    /// A digest of the blocks between here and the function.
    nesting: u64,
    /// The nearest field, which tells the branches of a statement apart.
    branch: Option<&'a str>,
    depth: usize,
    owner_depth: usize,
    is_test: bool,
    in_error: bool,
    is_skipped: bool,
}

struct Walker<'a> {
    language: &'a Language,
    outline: Outline,
    scopes: Vec<String>,
    /// How many functions have been seen at each address.
    addresses: HashMap<u64, usize>,
    attributes: u64,
    last_owner: Owner,
}

impl Outline {
    pub fn new(language: &Language, syntax: &Syntax<'_>, markup: &str) -> Self {
        let mut walker = Walker {
            language,
            outline: Self { digest: digest(markup), ..Self::default() },
            scopes: Vec::new(),
            addresses: HashMap::new(),
            attributes: 0,
            last_owner: Owner::Nothing,
        };
        // The ancestors of the current node, with the context that each hands down.
        let mut open: Vec<(usize, Context<'_>)> = Vec::new();
        for node in syntax.root().subtree() {
            let parent = node.parent().map(|parent| parent.index);
            while open.pop_if(|(index, _)| Some(*index) != parent).is_some() {}
            let mut context = open.last().map(|(_, context)| *context).unwrap_or_default();
            if !context.is_skipped {
                walker.visit(node, &mut context);
            }
            open.push((node.index, context));
        }
        walker.outline
    }
}

impl Walker<'_> {
    fn visit<'a>(&mut self, node: Node<'a>, context: &mut Context<'a>) {
        let spelling = (self.language.spelling)(node);
        context.branch = node.field().or(context.branch);
        context.is_skipped = !matches!(spelling, Spelling::Plain | Spelling::Layout);
        if !matches!(spelling, Spelling::Ignored | Spelling::Directive) {
            self.enter(node, context);
        }
        // A row spells out an error that it knows to be harmless.
        if node.is_error() && !matches!(spelling, Spelling::Text(_)) {
            context.in_error = true;
            self.note_error(node, context);
        }
        let token = match spelling {
            Spelling::Ignored | Spelling::Layout => return,
            Spelling::Directive => {
                self.outline.digest = digest((self.outline.digest, node.text().trim_end()));
                return;
            }
            Spelling::Text(text) => text_digest(&text),
            Spelling::Plain if node.is_leaf() => text_digest(node.text()),
            Spelling::Plain => digest((node.kind(), loose_text_digest(node))),
        };
        self.add_token(node, token, context);
        context.depth += 1;
    }

    /// Starts the function or statement that a node is, if it is one.
    fn enter(&mut self, node: Node<'_>, context: &mut Context<'_>) {
        context.owner = match (self.language.role)(node) {
            Role::Part => return,
            // A closure in an attribute must not take the attributes of the function that follows.
            _ if context.owner == Owner::Attributes => return,
            Role::Attribute => Owner::Attributes,
            Role::Declaration => Owner::Nothing,
            Role::Statement => self.start_statement(node, context),
            Role::Function(name) => self.start_function(node, name, None, context),
            Role::Closure(name) => self.start_function(node, name, context.function, context),
            Role::Scope(name) => {
                context.is_test |= (self.language.is_test)(node);
                context.address = digest((context.address, &name));
                context.scope = Some(self.scopes.len());
                self.scopes.push(name);
                Owner::Nothing
            }
        };
        context.nesting = match context.owner {
            Owner::Function(_) => 0,
            _ => digest((context.nesting, context.branch, node.kind())),
        };
        context.branch = None;
        context.owner_depth = context.depth;
    }

    fn start_statement(&mut self, node: Node<'_>, context: &Context<'_>) -> Owner {
        let digest = digest((context.nesting, context.branch, self.attributes_of(node)));
        let statements = self.statements(context.function);
        let has_error = context.in_error;
        statements.push(Statement { node: node.index, digest, spans: Vec::new(), has_error });
        Owner::Statement(context.function, statements.len() - 1)
    }

    fn start_function(
        &mut self,
        node: Node<'_>,
        name: String,
        holder: Option<usize>,
        context: &mut Context<'_>,
    ) -> Owner {
        context.is_test |= (self.language.is_test)(node);
        context.address = digest((context.address, &name));
        let scope = context.scope.take();
        let header = digest((&name, scope.is_some(), self.attributes_of(node)));
        let index = self.outline.functions.len();
        // A function that gains or loses an inner one has changed.
        if let Some(outer) = context.function.replace(index) {
            let outer = &mut self.outline.functions[outer];
            outer.header = digest((outer.header, &name));
        }
        let seen = self.addresses.entry(context.address).or_default();
        let namesakes = std::mem::replace(seen, *seen + 1);
        let scope = scope.map(|scope| &self.scopes[scope]).filter(|scope| !scope.is_empty());
        let functions = &self.outline.functions;
        let named_holder = successors(holder, |&index| functions[index].holder).last();
        let name = match (named_holder, scope) {
            (Some(index), _) => format!("{name} of {}", functions[index].name),
            (None, Some(scope)) => format!("{scope}.{name}"),
            (None, None) => name,
        };
        self.outline.functions.push(Function {
            node: node.index,
            name,
            holder,
            address: context.address,
            namesakes,
            header,
            statements: Vec::new(),
            is_test: context.is_test,
            has_error: context.in_error,
        });
        Owner::Function(index)
    }

    fn attributes_of(&self, node: Node<'_>) -> u64 {
        let is_attribute = |before| matches!((self.language.role)(before), Role::Attribute);
        let has_some =
            self.last_owner == Owner::Attributes && node.earlier().next().is_some_and(is_attribute);
        if has_some { self.attributes } else { 0 }
    }

    fn statements(&mut self, function: Option<usize>) -> &mut Vec<Statement> {
        match function {
            Some(index) => &mut self.outline.functions[index].statements,
            None => &mut self.outline.top_level,
        }
    }

    fn note_error(&mut self, node: Node<'_>, context: &Context<'_>) {
        self.outline.errors.push(digest((node.kind(), text_digest(node.text()))));
        if let Some(index) = context.function {
            self.outline.functions[index].has_error = true;
        }
        if let Owner::Statement(function, index) = context.owner {
            self.statements(function)[index].has_error = true;
        }
    }

    fn add_token(&mut self, node: Node<'_>, token: u64, context: &Context<'_>) {
        self.outline.digest = digest((self.outline.digest, context.depth, token));
        let add_to =
            |sum: &mut u64| *sum = digest((*sum, context.depth - context.owner_depth, token));
        let continues = std::mem::replace(&mut self.last_owner, context.owner) == context.owner;
        match context.owner {
            // A declaration in a function is a part of that function.
            Owner::Nothing => {
                if let Some(index) = context.function {
                    add_to(&mut self.outline.functions[index].header);
                }
            }
            Owner::Function(index) => add_to(&mut self.outline.functions[index].header),
            Owner::Attributes => {
                if !continues {
                    self.attributes = 0;
                }
                add_to(&mut self.attributes);
            }
            Owner::Statement(function, index) => {
                let statement = &mut self.statements(function)[index];
                add_to(&mut statement.digest);
                if !continues {
                    statement.spans.push(Span { bytes: node.start()..node.start(), digest: 0 });
                }
                if let Some(span) = statement.spans.last_mut() {
                    add_to(&mut span.digest);
                    if node.is_leaf() || context.is_skipped {
                        span.bytes.end = node.end();
                    }
                }
            }
        }
    }
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A digest of some text, whatever its line endings are.
fn text_digest(text: &str) -> u64 {
    if text.contains('\r') { digest(text.replace("\r\n", "\n")) } else { digest(text) }
}

/// A digest of the text in a node that is in none of its children, since grammars hide some tokens.
fn loose_text_digest(node: Node<'_>) -> u64 {
    let is_layout = |character: char| character.is_whitespace() || "\\\u{feff}".contains(character);
    let children = node.children_and_comments().map(|child| (child.start(), child.end()));
    let mut sum = 0;
    let mut from = node.start();
    for (start, end) in children.chain([(node.end(), node.end())]) {
        let loose = node.code(from..start).trim_matches(is_layout);
        if !loose.is_empty() {
            sum = digest((sum, text_digest(loose)));
        }
        from = end;
    }
    sum
}
