//! Numbers the probes of a file, and writes them into its text.

use std::collections::HashMap;

use super::changes::Changes;
use super::language::{Language, Site};
use super::syntax::Syntax;
use super::types::{Function, ProbedFile, Statement, Target};

/// Returns `None` if no change can take a probe.
pub fn probes(
    language: &Language,
    text: &str,
    syntax: &Syntax<'_>,
    changes: &Changes<'_>,
    target: Target<'_>,
) -> Option<ProbedFile> {
    let mut sites = Vec::new();
    // A function shares its probe with its first statement, as do any others with the same site.
    let mut numbers = HashMap::new();
    let mut number = |site: Site| {
        *numbers.entry(site).or_insert_with_key(|site| {
            sites.push(site.clone());
            sites.len() - 1
        })
    };

    let mut functions = Vec::new();
    let mut listed_as = Vec::new();
    for function in &changes.functions {
        let node = syntax.node(function.node);
        let probe = (language.entry)(node).map(&mut number);
        listed_as.push(probe.map(|_| functions.len()));
        functions.extend(probe.map(|probe| Function {
            name: function.name.clone(),
            line: syntax.line(node.child("name").unwrap_or(node).start()),
            is_test: function.is_test,
            probe,
        }));
    }

    let mut statements = Vec::new();
    for statement in &changes.statements {
        let first = statement.bytes.start;
        let last = statement.bytes.end.saturating_sub(1).max(first);
        statements.push(Statement {
            lines: syntax.line(first)..=syntax.line(last),
            function: statement.function.and_then(|index| listed_as[index]),
            probe: (language.site)(syntax.node(statement.node)).map(&mut number),
        });
    }
    if sites.is_empty() {
        return None;
    }

    let load = sites.len();
    let support = (language.support)(syntax.root(), target, load);
    let probes = sites.into_iter().zip((0..).map(|probe| (language.probe)(target, probe)));
    let mut text = write(text, support.insertions.into_iter().chain(probes));
    if !support.appendix.is_empty() {
        text.push(b'\n');
        text.extend(support.appendix.bytes());
    }
    Some(ProbedFile { text, functions, statements, load: support.sees_load.then_some(load) })
}

/// Of two insertions that open at one offset, the earlier one is outermost.
fn write(text: &str, insertions: impl Iterator<Item = (Site, String)>) -> Vec<u8> {
    let mut opening = Vec::new();
    let mut closing = Vec::new();
    for (site, probe) in insertions {
        opening.push((site.at, format!("{}{probe}{}", site.before, site.after)));
        closing.extend(site.close.map(|(at, close)| (site.at, at, close)));
    }
    // At one offset, whatever ends there is closed first, from the inside out.
    closing.sort_by_key(|(opened_at, ..)| *opened_at);
    let closing = closing.into_iter().rev().map(|(_, at, close)| (at, close.to_owned()));
    let mut pieces: Vec<_> = closing.chain(opening).collect();
    pieces.sort_by_key(|(at, _)| *at);

    let mut written = Vec::new();
    let mut from = 0;
    for (at, piece) in pieces {
        written.extend(&text.as_bytes()[from..at]);
        written.extend(piece.bytes());
        from = at;
    }
    written.extend(&text.as_bytes()[from..]);
    written
}
