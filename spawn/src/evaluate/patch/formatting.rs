//! Telling a hunk that only lays code out anew, and one that no person wrote.

use super::kind::ends_with_any;

/// The languages in which indentation and line breaks are taken to mean nothing.
const FREE_FORM: &str = ".js .mjs .cjs .jsx .ts .tsx .json .css .scss .less .go .rs .java .kt .c \
    .h .cc .cpp .hpp .cs .php .swift .dart .sql";
const MINIFIABLE: &str = ".js .mjs .cjs .css";
/// A minified file's lines are longer than this on average.
const MINIFIED_LINE: usize = 500;

pub fn is_minified(path: &str, hunk: &str) -> bool {
    ends_with_any(path, MINIFIABLE) && hunk.len() > MINIFIED_LINE * hunk.lines().count()
}

pub fn is_only_formatting(path: &str, hunk: &str) -> bool {
    let is_free_form = ends_with_any(path, FREE_FORM);
    let side = |sign: char| {
        let lines = hunk.lines().filter_map(|line| line.strip_prefix([' ', sign]));
        if is_free_form { tokens(lines) } else { lines_with_text(lines) }
    };
    side('-') == side('+')
}

/// In an unknown language, only blank lines and the spaces at a line's end are formatting.
fn lines_with_text<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    lines.map(str::trim_end).filter(|line| !line.is_empty()).collect()
}

/// Words, strings, line comments and signs, without a comma before a closing bracket.
fn tokens<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut tokens = Vec::new();
    for line in lines {
        let mut rest = line.trim();
        while let Some(first) = rest.chars().next() {
            let (token, after) = rest.split_at(token_length(rest, first));
            if matches!(token, ")" | "]" | "}") && tokens.last() == Some(&",") {
                tokens.pop();
            }
            tokens.push(token);
            rest = after.trim_start();
        }
    }
    tokens
}

fn token_length(text: &str, first: char) -> usize {
    let is_in_word = |c: char| c.is_alphanumeric() || "_$.#".contains(c);
    if text.starts_with("//") {
        text.len()
    } else if is_in_word(first) {
        text.find(|c| !is_in_word(c)).unwrap_or(text.len())
    } else if "\"'`".contains(first) {
        let is_end = |at: &usize| *at > 0 && !text[..*at].ends_with('\\');
        text.match_indices(first).map(|(at, _)| at).find(is_end).map_or(text.len(), |at| at + 1)
    } else {
        first.len_utf8()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_is_formatting_and_whatever_could_change_the_meaning_is_not() {
        for (path, hunk, expected) in [
            ("a.js", "-f(a,b)\n+f(\n+  a,\n+  b,\n+)", true),
            ("a.go", "-  x:=1\r\n+\tx := 1", true),
            ("a.py", "-x = 1 \n+x = 1\n+", true),
            ("a.py", " if x:\n-    f()\n+f()", false),
            ("a.sh", "-x=1\n+x= 1", false),
            ("a.js", "-f('a b')\n+f('a  b')", false),
            ("a.js", "-f(\"\\\" b\")\n+f(\"\\\"b\")", false),
            ("a.js", "-// no\n-f()\n+// no f()", false),
            ("a.js", "-return x\n+returnx", false),
            ("a.js", "-a()\n b()\n+a()", false),
            ("a.css", "-.a .b {}\n+.a.b {}", false),
        ] {
            assert_eq!(is_only_formatting(path, hunk), expected, "{hunk}");
        }
    }
}
