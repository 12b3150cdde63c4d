//! Comparing texts. A line such as `== /orders` starts a section, and each is compared by itself.

use std::collections::{HashMap, HashSet};

use super::description::{Description, Source};
use super::json;
use super::lines::{Lines, Text};
use super::names::{Pairing, pair};
use super::noise::{Edit, Noise};

const HEADING: &[u8] = b"== ";
/// How the lines start that say which page a section is of. They follow its heading.
const FACTS: [&[u8]; 2] = [b"address: ", STATUS];
const STATUS: &[u8] = b"status: ";
/// This many different lines are enough to compare, however many others are left out.
const ENOUGH_LINES: usize = 20;
/// Fewer are enough if no more than this many are left out for each.
const MAX_LEFT_OUT: usize = 4;

/// A section's heading, and how many sections before it have the same. The first has an empty one.
type Name<'a> = (&'a [u8], usize);

/// Compares an output, or the file of this name. Returns whether enough was left to compare.
pub fn compare(
    file: Option<&str>,
    mut bases: Vec<Vec<u8>>,
    mut head: Vec<u8>,
    description: &mut Description,
) -> bool {
    let mut has_json = false;
    if bases.iter().chain([&head]).all(|text| text.len() <= json::MAX_BYTES) {
        for text in bases.iter_mut().chain([&mut head]) {
            if let Some(values) = json::by_values(text) {
                (*text, has_json) = (values, true);
            }
        }
    }
    let (bases, head) = (Vec::from_iter(bases.into_iter().map(Text::new)), Text::new(head));
    let on_bases: Vec<_> = bases.iter().map(sections).collect();
    let on_head = sections(&head);

    let (mut compared, mut left_out) = (HashSet::new(), 0);
    let mut shared = HashSet::new();
    for (name, pairing) in pair(&on_bases, &on_head) {
        let source = Source { file, section: name.0.starts_with(HEADING), has_json };
        match pairing {
            Pairing::Both(bases, head) if source.section && is_left_out(&bases, head) => {
                description.leave_out(file, Some(*bases[0]));
                left_out += bases[0].len;
            }
            Pairing::Varies(base) => {
                description.leave_out(file, Some(*base));
                left_out += base.len;
            }
            Pairing::OnlyOnBase(base) => {
                let removed = (0..base.len).collect();
                description.add(
                    source,
                    *base,
                    base.part(0..0),
                    &[Edit { removed, ..Edit::default() }],
                );
            }
            Pairing::OnlyOnHead(head) => {
                let edit =
                    Edit { added: (0..head.len).collect(), place: 0..head.len, ..Edit::default() };
                description.add(source, head.part(0..0), *head, &[edit]);
            }
            Pairing::Both(bases, head) => {
                let others: Vec<_> = bases[1..].iter().map(|lines| **lines).collect();
                let noise = Noise::of(*bases[0], &others);
                description.add(source, *bases[0], *head, &noise.edits(*head));
                left_out += noise.varying_lines();
                if noise.steady_lines().take(noise.varying_lines()).count() < noise.varying_lines()
                {
                    description.leave_out(file, source.section.then_some(*bases[0]));
                }
                let mut telling = noise.steady_lines().filter(|line| says_something(line));
                while compared.len() < ENOUGH_LINES
                    && let Some(line) = telling.next()
                {
                    compared.insert(line);
                }
                shared.insert(name);
            }
        }
    }
    let order = |sections: &[(Name<'_>, _)]| {
        let names = sections.iter().map(|(name, _)| name).filter(|name| shared.contains(name));
        names.map(|(heading, _)| heading.to_vec()).collect::<Vec<_>>()
    };
    let first = order(&on_bases[0]);
    if on_bases.iter().all(|base| order(base) == first) && order(&on_head) != first {
        let what = "The sections come in another order.";
        description.add_whole(file, None, Some(what), &order(&on_head).concat());
    }
    compared.len() >= ENOUGH_LINES
        || !compared.is_empty() && left_out <= compared.len() * MAX_LEFT_OUT
}

fn sections(text: &Text) -> Vec<(Name<'_>, Lines<'_>)> {
    let lines = text.lines();
    let mut all = Vec::new();
    let mut counts = HashMap::new();
    let (mut name, mut start): (Name<'_>, _) = ((b"", 0), 0);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.starts_with(HEADING)) {
        all.push((name, lines.part(start..index)));
        let count = counts.entry(line).or_insert(0);
        (name, start) = ((line, *count), index);
        *count += 1;
    }
    all.push((name, lines.part(start..lines.len)));
    all
}

/// A page whose address or status varies has nothing steady, even where its lines agree. But if the
/// base always answers with one status, a head that answers with another differs.
fn is_left_out(bases: &[&Lines<'_>], head: &Lines<'_>) -> bool {
    let pages: HashSet<_> = bases.iter().map(|base| Vec::from_iter(facts(base))).collect();
    let statuses: HashSet<_> = bases.iter().map(|base| status(base)).collect();
    pages.len() > 1 && (statuses.len() > 1 || statuses.contains(&status(head)))
}

fn facts<'a>(page: &Lines<'a>) -> impl Iterator<Item = &'a [u8]> {
    page.iter().skip(1).take_while(|line| FACTS.iter().any(|label| line.starts_with(label)))
}

fn status<'a>(page: &Lines<'a>) -> Option<&'a [u8]> {
    facts(page).find(|line| line.starts_with(STATUS))
}

fn says_something(line: &[u8]) -> bool {
    line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}
