//! Compares the outlines of two versions of a file.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::outline::{Function, Outline, Statement, digest};

/// The most statements of one function that are aligned, once those that are plainly kept or
/// plainly new are set aside. Past that they all count as changed, which keeps the time near linear.
const MAX_ALIGNED: usize = 2_000;

#[derive(Default)]
pub struct Changes<'a> {
    pub functions: Vec<&'a Function>,
    /// They are in the order of the text.
    pub statements: Vec<ChangedStatement>,
    /// Whether a changed function or statement holds a syntax error, or lies in one.
    pub touch_an_error: bool,
    pub add_an_error: bool,
}

pub struct ChangedStatement {
    pub node: usize,
    pub bytes: Range<usize>,
    /// An index into the changed functions.
    pub function: Option<usize>,
}

pub fn between<'a>(old: &Outline, new: &'a Outline) -> Changes<'a> {
    let old_errors: HashSet<_> = old.errors.iter().collect();
    let add_an_error = new.errors.iter().any(|error| !old_errors.contains(error));
    let mut changes = Changes { add_an_error, ..Changes::default() };
    changes.add_statements(&old.top_level, &new.top_level, None);
    // For each new function, the changed function that its statements are listed under.
    let mut listed_under = vec![None; new.functions.len()];
    for (index, before) in counterparts(old, new).into_iter().enumerate() {
        let function = &new.functions[index];
        if before.is_some_and(|before| content(before) == content(function)) {
            continue;
        }
        let old_statements = before.map_or(&[][..], |before| &before.statements);
        // A new closure is a part of what holds it, as a new branch is.
        let holder = function.holder.filter(|_| before.is_none());
        listed_under[index] = holder.and_then(|holder| listed_under[holder]).or_else(|| {
            changes.functions.push(function);
            Some(changes.functions.len() - 1)
        });
        changes.add_statements(old_statements, &function.statements, listed_under[index]);
        changes.touch_an_error |= function.has_error;
    }
    changes.statements.sort_by_key(|statement| statement.node);
    changes
}

impl Changes<'_> {
    fn add_statements(&mut self, old: &[Statement], new: &[Statement], function: Option<usize>) {
        let old_spans = old.iter().flat_map(|statement| &statement.spans);
        let old_spans: HashSet<_> = old_spans.map(|span| span.digest).collect();
        let kept = kept(&digests(old), &digests(new));
        for (statement, _) in new.iter().zip(kept).filter(|(_, is_kept)| !is_kept) {
            let changed = statement.spans.iter().find(|span| !old_spans.contains(&span.digest));
            let Some(span) = changed.or(statement.spans.first()) else { continue };
            self.touch_an_error |= statement.has_error;
            let bytes = span.bytes.clone();
            self.statements.push(ChangedStatement { node: statement.node, bytes, function });
        }
    }
}

fn digests(statements: &[Statement]) -> Vec<u64> {
    statements.iter().map(|statement| statement.digest).collect()
}

fn body(function: &Function) -> u64 {
    digest(digests(&function.statements))
}

fn content(function: &Function) -> u64 {
    digest((function.header, body(function)))
}

/// For each new function, the old one that it came from.
fn counterparts<'a>(old: &'a Outline, new: &Outline) -> Vec<Option<&'a Function>> {
    // The surest likeness goes first: untouched, reordered, edited, moved, and then renamed.
    let likenesses: [fn(&Function) -> u64; 5] = [
        |function| digest((function.address, function.namesakes, content(function))),
        |function| digest((function.address, content(function))),
        |function| function.address,
        content,
        body,
    ];
    let mut found = vec![None; new.functions.len()];
    let mut unpaired: Vec<_> = old.functions.iter().collect();
    for likeness in likenesses {
        let mut candidates: HashMap<u64, Vec<&Function>> = HashMap::new();
        for function in unpaired.into_iter().rev() {
            candidates.entry(likeness(function)).or_default().push(function);
        }
        for (function, found) in new.functions.iter().zip(&mut found) {
            if found.is_none() {
                *found = candidates.get_mut(&likeness(function)).and_then(Vec::pop);
            }
        }
        unpaired = candidates.into_values().flatten().collect();
        unpaired.sort_by_key(|function| function.node);
    }
    found
}

/// For each new statement, whether it is in the longest sequence that both versions share.
fn kept(old: &[u64], new: &[u64]) -> Vec<bool> {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let from_the_end = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = from_the_end.take_while(|(a, b)| a == b).count();
    let middle = start..new.len() - end;
    let mut kept: Vec<_> = (0..new.len()).map(|index| !middle.contains(&index)).collect();

    let old = &old[start..old.len() - end];
    let in_old: HashSet<_> = old.iter().collect();
    let in_new: HashSet<_> = new[middle.clone()].iter().collect();
    let old_shared: Vec<_> = old.iter().filter(|item| in_new.contains(item)).collect();
    let places: Vec<_> = middle.filter(|&index| in_old.contains(&new[index])).collect();
    let new_shared: Vec<_> = places.iter().map(|&index| &new[index]).collect();
    if old_shared.len() + new_shared.len() > MAX_ALIGNED && old_shared != new_shared {
        return kept;
    }
    let mut input = InternedInput::default();
    input.update_before(old_shared.into_iter().copied());
    input.update_after(new_shared.into_iter().copied());
    let diff = Diff::compute(Algorithm::MyersMinimal, &input);
    for (position, index) in (0..).zip(places) {
        kept[index] = !diff.is_added(position);
    }
    kept
}
