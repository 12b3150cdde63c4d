use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

fn main() -> io::Result<()> {
    let mut counts = BTreeMap::new();
    for line in io::stdin().lines() {
        *counts.entry(line?).or_insert(0_u64) += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    for (line, count) in counts {
        println!("{count} {line}");
    }
    Ok(())
}
