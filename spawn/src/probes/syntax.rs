//! A syntax tree, stored flat so that it is walked without recursion and a parent costs one step.

use std::iter::successors;
use std::ops::{ControlFlow, Range};

use tree_sitter::{InputEdit, Language, ParseOptions, ParseState, Parser, Point, Tree};

use super::types::Unprobed;

/// How deeply the nodes of a file's syntax can be nested.
pub const MAX_DEPTH: usize = 2_000;

/// The parser reports after each hundred steps, and ordinary code takes about one step a byte.
/// Counting those reports bounds its time, with the same result on every machine.
const BYTES_PER_REPORT: usize = 5;
const SPARE_REPORTS: usize = 1_000;

/// Steps that recover from an error are slow, so a report among them counts as this many.
const REPORTS_PER_RECOVERY: usize = 50;

/// One step can scan to the end of the file, as in a comment that is never closed. So the code is
/// handed over in pieces, and those are counted too.
const BYTES_PER_READ: usize = 1 << 10;
const MAX_READS: usize = 50_000;

/// Some code, with the parser's own tree of it.
pub struct Parsed<'a> {
    code: &'a str,
    tree: Tree,
}

impl<'a> Parsed<'a> {
    pub fn new(grammar: &Language, code: &'a str) -> Result<Self, Unprobed> {
        Self::reusing(None, grammar, code)
    }

    /// Parses another version of this code, and reuses the work on their common start and end.
    pub fn other_version<'b>(
        &self,
        grammar: &Language,
        code: &'b str,
    ) -> Result<Parsed<'b>, Unprobed> {
        if *self.tree.language() != *grammar || self.tree.root_node().has_error() {
            return Parsed::new(grammar, code);
        }
        let (ours, theirs) = (self.code.as_bytes(), code.as_bytes());
        let start = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        let from_the_end = ours[start..].iter().rev().zip(theirs[start..].iter().rev());
        let end = from_the_end.take_while(|(a, b)| a == b).count();
        let mut tree = self.tree.clone();
        tree.edit(&InputEdit {
            start_byte: start,
            old_end_byte: ours.len() - end,
            new_end_byte: theirs.len() - end,
            start_position: point_after(&ours[..start]),
            old_end_position: point_after(&ours[..ours.len() - end]),
            new_end_position: point_after(&theirs[..theirs.len() - end]),
        });
        Parsed::reusing(Some(&tree), grammar, code)
    }

    fn reusing(tree: Option<&Tree>, grammar: &Language, code: &'a str) -> Result<Self, Unprobed> {
        let mut parser = Parser::new();
        parser.set_language(grammar).map_err(|_| Unprobed::DoesNotParse)?;
        let mut reports = 0..SPARE_REPORTS + code.len() / BYTES_PER_REPORT;
        let mut report = |state: &ParseState| {
            let cost = if state.has_error() { REPORTS_PER_RECOVERY } else { 1 };
            reports.nth(cost - 1).map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
        };
        let options = ParseOptions::new().progress_callback(&mut report);
        let mut reads = 0;
        let mut read = |offset: usize, _| {
            reads += 1;
            let rest = code.as_bytes().get(offset..).filter(|_| reads <= MAX_READS);
            rest.map_or(&[][..], |rest| &rest[..rest.len().min(BYTES_PER_READ)])
        };
        let tree = parser.parse_with_options(&mut read, tree, Some(options));
        if reads > MAX_READS {
            return Err(Unprobed::TooLarge);
        }
        Ok(Self { code, tree: tree.ok_or(Unprobed::DoesNotParse)? })
    }
}

fn point_after(text: &[u8]) -> Point {
    let row = text.iter().filter(|&&byte| byte == b'\n').count();
    Point { row, column: text.iter().rev().take_while(|&&byte| byte != b'\n').count() }
}

/// Every node of a file, each before its children.
pub struct Syntax<'a> {
    code: &'a str,
    entries: Vec<Entry<'a>>,
    line_starts: Vec<usize>,
}

struct Entry<'a> {
    kind: &'a str,
    field: Option<&'a str>,
    bytes: Range<usize>,
    parent: Option<usize>,
    previous: Option<usize>,
    /// The index that follows this node's last descendant.
    after: usize,
    is_named: bool,
    is_extra: bool,
    is_error: bool,
}

impl<'a> Syntax<'a> {
    /// Nodes take their text from `code`, which has the offsets of what was parsed.
    pub fn new(parsed: &'a Parsed<'a>, code: &'a str) -> Result<Self, Unprobed> {
        let mut entries = Vec::with_capacity(parsed.tree.root_node().descendant_count());
        let mut cursor = parsed.tree.walk();
        let mut open = Vec::new();
        let mut previous = None;
        loop {
            let node = cursor.node();
            let is_error = node.is_error() || node.is_missing();
            entries.push(Entry {
                kind: node.kind(),
                field: cursor.field_name(),
                bytes: node.byte_range(),
                parent: open.last().copied(),
                previous: previous.take(),
                after: 0,
                is_named: node.is_named(),
                is_extra: node.is_extra() && !is_error,
                is_error,
            });
            open.push(entries.len() - 1);
            if open.len() > MAX_DEPTH {
                return Err(Unprobed::TooLarge);
            }
            if cursor.goto_first_child() {
                continue;
            }
            while let Some(finished) = open.pop() {
                entries[finished].after = entries.len();
                if cursor.goto_next_sibling() {
                    previous = Some(finished);
                    break;
                }
                cursor.goto_parent();
            }
            if open.is_empty() {
                let line_starts = code.match_indices('\n').map(|(at, _)| at + 1).collect();
                return Ok(Self { code, entries, line_starts });
            }
        }
    }

    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    pub fn node(&self, index: usize) -> Node<'_> {
        Node { syntax: self, index }
    }

    /// The line of a byte, from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) + 1
    }
}

/// A node of a [`Syntax`]. Its children and siblings leave out comments, unless a method says so.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    syntax: &'a Syntax<'a>,
    pub index: usize,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry<'a> {
        &self.syntax.entries[self.index]
    }

    pub fn kind(self) -> &'a str {
        self.entry().kind
    }

    /// The name of the field of its parent that this node fills.
    pub fn field(self) -> Option<&'a str> {
        self.entry().field
    }

    pub fn start(self) -> usize {
        self.entry().bytes.start
    }

    pub fn end(self) -> usize {
        self.entry().bytes.end
    }

    pub fn text(self) -> &'a str {
        self.code(self.start()..self.end())
    }

    /// Any part of the code that this node was parsed from.
    pub fn code(self, bytes: Range<usize>) -> &'a str {
        self.syntax.code.get(bytes).unwrap_or_default()
    }

    /// Whether it is more than a keyword or punctuation.
    pub fn is_named(self) -> bool {
        self.entry().is_named
    }

    /// Whether it can stand anywhere, as a comment can.
    pub fn is_extra(self) -> bool {
        self.entry().is_extra
    }

    /// Whether the parser skipped this text, or made up this token.
    pub fn is_error(self) -> bool {
        self.entry().is_error
    }

    pub fn is_leaf(self) -> bool {
        self.entry().after == self.index + 1
    }

    pub fn parent(self) -> Option<Self> {
        self.entry().parent.map(|index| self.syntax.node(index))
    }

    /// The kind of its parent, which is empty for the root.
    pub fn parent_kind(self) -> &'a str {
        self.parent().map_or("", Self::kind)
    }

    /// Its ancestors, nearest first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |node| node.parent())
    }

    /// This node and all that it holds, with comments, in the order of the text.
    pub fn subtree(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().after).map(move |index| self.syntax.node(index))
    }

    pub fn children_and_comments(self) -> impl Iterator<Item = Self> {
        let first = (!self.is_leaf()).then(|| self.syntax.node(self.index + 1));
        successors(first, |child| child.next_or_comment())
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.children_and_comments().filter(|child| !child.is_extra())
    }

    pub fn named_children(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| child.is_named())
    }

    /// The first child that fills a field.
    pub fn child(self, field: &str) -> Option<Self> {
        self.children().find(|child| child.field() == Some(field))
    }

    /// The text of [`Self::child`], which is empty if there is none.
    pub fn child_text(self, field: &str) -> &'a str {
        self.child(field).map_or("", Self::text)
    }

    pub fn child_of_kind(self, kind: &str) -> Option<Self> {
        self.children().find(|child| child.kind() == kind)
    }

    pub fn previous_or_comment(self) -> Option<Self> {
        self.entry().previous.map(|index| self.syntax.node(index))
    }

    fn next_or_comment(self) -> Option<Self> {
        let after = self.entry().after;
        (after < self.parent()?.entry().after).then(|| self.syntax.node(after))
    }

    /// The siblings before it, nearest first.
    pub fn earlier(self) -> impl Iterator<Item = Self> {
        successors(self.previous_or_comment(), |node| node.previous_or_comment())
            .filter(|node| !node.is_extra())
    }

    /// The siblings after it, nearest first.
    pub fn later(self) -> impl Iterator<Item = Self> {
        successors(self.next_or_comment(), |node| node.next_or_comment())
            .filter(|node| !node.is_extra())
    }

    /// Whether it is a comma that follows the last item of a list.
    pub fn is_trailing_comma(self) -> bool {
        self.kind() == ","
            && self.earlier().next().is_some_and(|before| before.is_named())
            && self.later().next().is_none_or(|next| matches!(next.kind(), ")" | "]" | "}" | ">"))
    }
}
