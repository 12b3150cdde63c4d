//! Marking the lines of a patch that only moved.

use std::collections::HashSet;

/// Lines have moved if this many in a row were removed in one place and added in another,
const MOVED_LINES: usize = 4;
/// and they have at least this many letters and digits, which closing brackets do not.
const MOVED_LETTERS: usize = 40;

/// Moved lines start with `<` or `>`, in place of `-` or `+`.
pub fn mark_moves(patch: &str) -> String {
    let lines: Vec<_> = patch.split_inclusive('\n').collect();
    let block = |start: usize, sign: char| -> Option<String> {
        let lines = lines.get(start..start + MOVED_LINES)?.iter();
        let block: String = lines.map(|line| line.strip_prefix(sign)).collect::<Option<_>>()?;
        (block.chars().filter(|it| it.is_alphanumeric()).count() >= MOVED_LETTERS).then_some(block)
    };
    let mut marked: Vec<_> = lines.iter().map(|line| (*line).to_owned()).collect();
    for (sign, opposite, mark) in [('-', '+', "<"), ('+', '-', ">")] {
        let elsewhere: HashSet<_> = (0..lines.len()).filter_map(|at| block(at, opposite)).collect();
        for start in 0..lines.len() {
            if block(start, sign).is_some_and(|block| elsewhere.contains(&block)) {
                for line in &mut marked[start..start + MOVED_LINES] {
                    line.replace_range(..1, mark);
                }
            }
        }
    }
    marked.concat()
}
