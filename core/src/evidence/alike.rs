//! Whether two sides fail in the same way.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::record::Observed;

/// A place in a source file, as in `line 2`, `app.js:2:7`, `app.ts(2,7)` or `app.sh: 2:`. The
/// extensions are listed so that a host's port is not taken for one.
const SOURCE_PLACE: &str = r"(?x-u)
    (?<before> \b line \x20 ) \d+
    | (?<file> \. (?: [ch] | [ch]pp | cc | cs | clj | dart | erl | exs? | go | groovy | hs | java
        | [cm]?[jt]sx? | kts? | lua | ml | php | p[lm] | py | rb | rs | scala | (?:ba)?sh | svelte
        | swift | vue | zig ) )
      (?: : \d+ (?: : \d+ )? | : \x20 \d+ : | \( \d+ , \d+ \) )";

/// Whether the sides end in the same way and print the same, apart from the words that vary between
/// one side's own two runs. A run that timed out never showed how it would have ended.
pub fn alike(head: [&Observed; 2], base: [&Observed; 2]) -> bool {
    let all = [head[0], head[1], base[0], base[1]];
    let ends_alike = |it: &&Observed| (it.status, &it.missing) == (all[0].status, &all[0].missing);
    let outputs = all.map(|it| without_source_places(&it.output));
    let lines = outputs.each_ref().map(|output| Vec::from_iter(output.lines()));
    !all[0].timed_out()
        && all.iter().all(ends_alike)
        && each_agrees(&lines, |line| lines_agree(line.map(|it| *it)))
}

/// Even a new comment moves the lines that a traceback names.
fn without_source_places(output: &str) -> String {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(SOURCE_PLACE).expect("it has a test"));
    PATTERN.replace_all(output, "${before}${file}").into_owned()
}

/// The digest of two runs that printed the same, unless a later run might not: two runs that are
/// close together can print the same time.
pub fn lasting_digest([one, other]: [&Observed; 2]) -> Option<String> {
    let is_clock = |it: &[u8]| matches!(it, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']);
    let has_time = one.output.as_bytes().windows(4).any(is_clock)
        || one.output.lines().flat_map(words).any(is_duration);
    Some(one.digest()).filter(|digest| !has_time && *digest == other.digest())
}

fn lines_agree(line: [&str; 4]) -> bool {
    let [head, head_again, base, base_again] = line;
    if head == base && head_again == base_again {
        return true;
    }
    each_agrees(&line.map(words), |[head, head_again, base, base_again]| {
        let varies = head != head_again || base != base_again;
        head == base || varies || is_duration(head) && is_duration(base)
    })
}

/// Whether the four lists are equally long, and `agrees` holds at each place in them.
fn each_agrees<T>(lists: &[Vec<T>; 4], agrees: impl Fn([&T; 4]) -> bool) -> bool {
    let length = lists[0].len();
    lists.iter().all(|list| list.len() == length)
        && (0..length).all(|place| agrees(lists.each_ref().map(|list| &list[place])))
}

/// Each word of a line, and each other character but the spaces.
fn words(line: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let end = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()).max(first.len_utf8());
        words.push(&rest[..end]);
        rest = rest[end..].trim_start();
    }
    words
}

/// A test runner's `0.02s` varies, but often by too little for two runs to show it.
fn is_duration(word: &str) -> bool {
    let number = word.strip_suffix("ms").or(word.strip_suffix('s'));
    number.is_some_and(|number| number.contains('.') && number.parse::<f64>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_output_that_will_come_again_has_a_digest() {
        for (outputs, expected) in [
            (["status 404"; 2], true),
            (["id 7", "id 8"], false),
            (["10:01 status 404"; 2], false),
            (["1 error in 0.02s"; 2], false),
        ] {
            let [one, other] = outputs.map(|it| Observed::ran(Some(1), it.into(), vec![], vec![]));
            assert_eq!(lasting_digest([&one, &other]).is_some(), expected, "{outputs:?}");
        }
    }

    #[test]
    fn a_place_in_a_source_file_is_left_out() {
        for (head, base, expected) in [
            ("File \"app.py\", line 10, in <module>", "File \"app.py\", line 9, in <module>", true),
            ("at total (/app/cart.mjs:12:5)", "at total (/app/cart.mjs:11:9)", true),
            ("at Cart.total(Cart.java:12)", "at Cart.total(Cart.java:11)", true),
            ("cart.ts(12,5): error", "cart.ts(11,5): error", true),
            ("run.sh: 2: jq: not found", "run.sh: 1: jq: not found", true),
            ("cart.py:12: got 640", "cart.py:11: got 570", false),
            ("cart.py:12", "till.py:12", false),
            ("db.example.com:5432", "db.example.com:5433", false),
            ("deadline 12", "deadline 11", false),
        ] {
            let [head, base] =
                [head, base].map(|it| Observed::ran(Some(1), it.into(), vec![], vec![]));
            assert_eq!(alike([&head; 2], [&base; 2]), expected, "{}", head.output);
        }
    }

    #[test]
    fn only_what_varies_on_one_side_is_left_out() {
        for (outputs, expected) in [
            (["no module x"; 4], true),
            (["10:01 no x", "10:03 no x", "10:02 no x", "10:04 no x"], true),
            (
                [
                    "{\"id\":7,\"n\":1}",
                    "{\"id\":8,\"n\":1}",
                    "{\"id\":9,\"n\":1}",
                    "{\"id\":9,\"n\":1}",
                ],
                true,
            ),
            (
                ["1 error in 0.02s", "1 error in 0.02s", "1 error in 0.03s", "1 error in 0.03s"],
                true,
            ),
            (["10:01 got 640", "10:03 got 640", "10:02 got 570", "10:04 got 570"], false),
            (["waits 30s", "waits 30s", "waits 300s", "waits 300s"], false),
            (["got -5", "got -5", "got 5", "got 5"], false),
            (["got $5", "got $5", "got €5", "got €5"], false),
            (["a b", "a b", "b a", "b a"], false),
            (["a\nb", "a\nb", "a", "a"], false),
        ] {
            let failure = |output: &str| Observed::ran(Some(1), output.into(), vec![], vec![]);
            let [head, head_again, base, base_again] = outputs.map(failure);
            assert_eq!(alike([&head, &head_again], [&base, &base_again]), expected, "{outputs:?}");
        }
    }
}
