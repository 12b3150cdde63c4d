//! Pairing the parts of each run, such as its pages or its files, by their names.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// What there is to say of one name.
pub enum Pairing<'a, T> {
    /// Every run has it. The base's come first.
    Both(Vec<&'a T>, &'a T),
    OnlyOnBase(&'a T),
    OnlyOnHead(&'a T),
    /// Only some of the base's runs have it.
    Varies(&'a T),
}

/// The pairings in the order of the base's first run, and then what only the head has.
///
/// A name that varies, as with a token in it, is new in each run. So the head may have as many new
/// names as a run of the base has, and no more.
pub fn pair<'a, K: Eq + Hash, T>(
    bases: &'a [Vec<(K, T)>],
    head: &'a [(K, T)],
) -> Vec<(&'a K, Pairing<'a, T>)> {
    let by_name = |parts: &'a [(K, T)]| -> HashMap<&K, &T> {
        parts.iter().map(|(name, part)| (name, part)).collect()
    };
    let on_bases: Vec<_> = bases.iter().map(|parts| by_name(parts)).collect();
    let on_head = by_name(head);
    let mut pairings = Vec::new();
    let mut steady = HashSet::new();
    for (name, part) in bases.iter().take(1).flatten() {
        let all: Option<Vec<_>> = on_bases.iter().map(|parts| parts.get(name).copied()).collect();
        steady.extend(all.is_some().then_some(name));
        let pairing = match (all, on_head.get(name)) {
            (None, _) => Pairing::Varies(part),
            (Some(all), Some(head)) => Pairing::Both(all, head),
            (Some(_), None) => Pairing::OnlyOnBase(part),
        };
        pairings.push((name, pairing));
    }
    let most_varying = bases.iter().map(|parts| parts.len() - steady.len()).max().unwrap_or(0);
    let others: Vec<_> = head.iter().filter(|(name, _)| !steady.contains(name)).collect();
    if others.len() > most_varying {
        let is_new = |name: &K| on_bases.iter().all(|parts| !parts.contains_key(name));
        let new = others.into_iter().filter(|(name, _)| is_new(name));
        pairings.extend(new.map(|(name, part)| (name, Pairing::OnlyOnHead(part))));
    }
    pairings
}
