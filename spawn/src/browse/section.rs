//! What is printed about one page.
//!
//! Every line starts with a label of ours or is indented, and no text from a page has a line end
//! left in it. So a page cannot forge a heading or an error.

use std::collections::BTreeSet;

use proofrun_core::model::text;

/// The bytes of one page's accessibility tree, and of what a script prints for one section.
pub const MAX_TREE: usize = 100_000;
/// The bytes of any other line.
const MAX_LINE: usize = 500;
/// The errors of one page, its failed requests and its dialogs.
const MAX_PROBLEMS: usize = 50;

#[derive(Default)]
pub struct Section {
    /// Each with its label, in order.
    facts: Vec<(&'static str, String)>,
    pub errors: Problems,
    pub failed: Problems,
    pub dialogs: Problems,
    printed: String,
    tree: String,
}

/// Sorted and without repeats, since their order and their number depend on timing.
#[derive(Default)]
pub struct Problems {
    lines: BTreeSet<String>,
    has_more: bool,
}

impl Problems {
    pub fn add(&mut self, text: &str) {
        self.lines.insert(one_line(text));
        if self.lines.len() > MAX_PROBLEMS {
            self.lines.pop_last();
            self.has_more = true;
        }
    }
}

impl Section {
    pub fn add_fact(&mut self, label: &'static str, text: &str) {
        self.facts.push((label, one_line(text)));
    }

    pub fn add_printed(&mut self, text: &str) {
        if self.printed.len() <= MAX_TREE {
            self.printed += text;
        }
    }

    pub fn set_tree(&mut self, tree: String) {
        self.tree = tree;
    }

    pub fn is_empty(&self) -> bool {
        self.problems().iter().all(|(_, it)| it.lines.is_empty()) && self.printed.is_empty()
    }

    /// Each kind with its label.
    fn problems(&self) -> [(&str, &Problems); 3] {
        [("error", &self.errors), ("failed", &self.failed), ("dialog", &self.dialogs)]
    }

    pub fn render(&self, name: &str) -> String {
        let mut lines = vec![format!("== {}", one_line(name))];
        lines.extend(self.facts.iter().map(|(label, text)| format!("{label}: {text}")));
        for (label, problems) in self.problems() {
            lines.extend(problems.lines.iter().map(|text| format!("{label}: {text}")));
            if problems.has_more {
                lines.push(format!("note: only {MAX_PROBLEMS} `{label}` lines are shown"));
            }
        }
        for (margin, text) in [("printed: ", &self.printed), ("  ", &self.tree)] {
            let shown = &text[..text.floor_char_boundary(MAX_TREE)];
            lines.extend(shown.lines().map(|line| format!("{margin}{}", flattened(line))));
            if shown.len() < text.len() {
                lines.push(format!("note: only the first {MAX_TREE} bytes are shown"));
            }
        }
        lines.join("\n") + "\n"
    }
}

fn one_line(text: &str) -> String {
    text::one_line(&flattened(text), MAX_LINE)
}

/// Without anything that some reader takes for a line end, or that a terminal obeys.
fn flattened(text: &str) -> String {
    text.replace(|it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}'), " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_start_a_line() {
        let forged = "a\n== b\r\nerror: c\rfailed: d\u{2028}== e\u{85}== f\x1b[1G== g";
        let mut section = Section::default();
        section.add_fact("title", forged);
        section.errors.add(forged);
        section.failed.add(forged);
        section.add_printed(forged);
        section.set_tree(forged.into());
        let rendered = section.render(forged);
        let lines: Vec<_> = rendered.split(['\n', '\r', '\u{2028}', '\u{85}', '\x1b']).collect();
        for label in ["== ", "error: ", "failed: "] {
            assert_eq!(lines.iter().filter(|it| it.starts_with(label)).count(), 1, "{rendered}");
        }
    }

    #[test]
    fn the_order_of_errors_makes_no_difference_even_past_the_limit() {
        let render = |numbers: Vec<usize>| {
            let mut section = Section::default();
            numbers.iter().for_each(|number| section.errors.add(&number.to_string()));
            section.render("/")
        };
        let rendered = render((0..80).collect());
        assert_eq!(rendered, render((0..80).rev().chain(0..9).collect()));
        assert_eq!(rendered.lines().count(), MAX_PROBLEMS + 2);
    }
}
