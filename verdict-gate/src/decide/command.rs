//! The two commands that people write in comments.

use proofrun_core::model::{Sha, message};

use crate::github::types::Comment;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Accept {
        commit: ShaPrefix,
        why: String,
    },
    /// With no commit, it is about the head. `text` may be empty.
    Verify {
        commit: Option<ShaPrefix>,
        text: String,
    },
}

/// The first 7 to 40 hex digits of a commit, in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShaPrefix(String);

/// What the manual has in place of a reason. A person who pastes it has given none.
const PLACEHOLDER: &str = "REASON";

impl ShaPrefix {
    /// The word may be in backticks, and be followed by a comma or the like.
    fn parse(word: &str) -> Option<Self> {
        let digits = word.trim_end_matches([',', ':', '.']).trim_matches('`');
        let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_hex && (7..=40).contains(&digits.len())).then(|| Self(digits.to_ascii_lowercase()))
    }

    /// The commit, if all its digits were given.
    pub fn whole(&self) -> Option<Sha> {
        self.0.parse().ok()
    }

    pub fn fits(&self, commit: &Sha) -> bool {
        commit.as_str().starts_with(&self.0)
    }
}

impl Command {
    /// `None` unless the comment starts with `/proofrun`, so a quotation is never a command.
    /// The error completes "it was refused, because ...".
    pub fn parse(comment: &str) -> Option<Result<Self, &'static str>> {
        let (first, rest) = first_word(comment.trim_start_matches('\u{feff}'));
        if !first.eq_ignore_ascii_case("/proofrun") {
            return None;
        }
        let (verb, arguments) = first_word(rest);
        let (word, after) = first_word(arguments);
        let commit = ShaPrefix::parse(word);
        let text = if commit.is_some() { after } else { arguments };
        Some(match verb.to_ascii_lowercase().as_str() {
            "accept" => Self::accept(commit, text),
            "verify" => Self::verify(commit, text),
            _ => Err("it is none of proofrun's commands"),
        })
    }

    fn accept(commit: Option<ShaPrefix>, text: &str) -> Result<Self, &'static str> {
        let commit = commit.ok_or("it needs the head's SHA, with seven digits or more")?;
        let why = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if why.is_empty() || why == PLACEHOLDER {
            return Err("it needs your reason after the SHA");
        }
        Ok(Self::Accept { commit, why })
    }

    fn verify(commit: Option<ShaPrefix>, text: &str) -> Result<Self, &'static str> {
        let text = text.replace("\r\n", "\n");
        if text.len() > message::MAX_BYTES {
            return Err("its text is longer than the limit of 4,000 bytes");
        }
        Ok(Self::Verify { commit, text })
    }

    /// Returns a person's login and their command. An edited comment does not count, because anyone
    /// with write access can edit another person's.
    pub fn in_comment(comment: &Comment) -> Option<(&str, Self)> {
        let command = Self::parse(&comment.body)?.ok()?;
        (!comment.may_be_edited()).then_some((comment.person()?, command))
    }

    pub fn commit(&self) -> Option<&ShaPrefix> {
        match self {
            Self::Accept { commit, .. } => Some(commit),
            Self::Verify { commit, .. } => commit.as_ref(),
        }
    }
}

/// The first word and what follows it, with no space around either.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHA: &str = "0123456789abcdef0123456789abcdef01234567";

    #[test]
    fn case_line_ends_and_a_byte_order_mark_do_not_matter() {
        let typed = format!(
            "\u{feff}\r\n/ProofRun  ACCEPT `{}`\r\n\r\nTried it\r\nby hand",
            SHA.to_uppercase()
        );
        let clean =
            Command::Accept { commit: ShaPrefix(SHA.into()), why: "Tried it by hand".into() };
        assert_eq!(Command::parse(&typed), Some(Ok(clean)));
    }

    #[test]
    fn verify_takes_a_commit_or_a_text_or_both_or_neither() {
        let longest = "x".repeat(message::MAX_BYTES);
        for (arguments, commit, text) in [
            ("", None, ""),
            ("`0123ABC`", Some("0123abc"), ""),
            ("0123abc: also try 375px", Some("0123abc"), "also try 375px"),
            ("add a\r\n  second line\r\n", None, "add a\n  second line"),
            (&longest, None, &longest),
        ] {
            let commit = commit.map(|digits| ShaPrefix(digits.into()));
            let parsed = Command::parse(&format!("/proofrun verify {arguments}"));
            assert_eq!(parsed, Some(Ok(Command::Verify { commit, text: text.into() })));
        }
    }

    #[test]
    fn a_near_miss_is_explained_and_a_mention_is_no_command() {
        for (comment, why) in [
            ("/proofrun accept 012345 fine".to_owned(), "seven digits"),
            (format!("/proofrun accept {SHA}0 fine"), "seven digits"),
            (format!("/proofrun verify {}", "x".repeat(message::MAX_BYTES + 1)), "4,000 bytes"),
            ("/proofrun".to_owned(), "none of"),
            (format!("/proofrun accept {SHA}"), "your reason"),
            (format!("/proofrun accept {SHA} REASON"), "your reason"),
            (format!("/proofrun merge {SHA}"), "none of"),
        ] {
            assert!(Command::parse(&comment).unwrap().unwrap_err().contains(why), "{comment}");
        }
        for start in
            ["> /proofrun", "Try /proofrun", "`/proofrun", "/proofrunner", "```\n/proofrun"]
        {
            assert_eq!(Command::parse(&format!("{start} accept {SHA} fine")), None, "{start}");
        }
    }

    #[test]
    fn random_text_is_a_command_only_if_it_spells_one() {
        let pieces = [
            "/proofrun",
            "accept",
            "verify",
            SHA,
            &SHA[1..],
            " ",
            "\n",
            "\r",
            "\0",
            "`",
            ">",
            "é",
            "🙂",
            "\u{a0}",
            "K",
        ];
        let (mut random, mut commands) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let mut parts = vec![
                "/proofrun",
                " ",
                ["accept", "verify"][random.usize(..2)],
                " ",
                SHA,
                " ",
                "fine",
            ];
            for _ in 0..random.usize(1..5) {
                let at = random.usize(..parts.len());
                parts.splice(at..at + random.usize(..2), [pieces[random.usize(..pieces.len())]]);
            }
            let text = parts.concat();
            let Some(Ok(command)) = Command::parse(&text) else { continue };
            let words: Vec<_> = text.split_whitespace().collect();
            let (verb, least) = match command {
                Command::Accept { .. } => ("accept", 4),
                Command::Verify { .. } => ("verify", 2),
            };
            assert_eq!(words[..2], ["/proofrun", verb], "{text:?}");
            assert!(words.len() >= least, "{text:?}");
            if let Some(ShaPrefix(digits)) = command.commit() {
                assert_eq!(words[2].trim_matches('`'), digits, "{text:?}");
            }
            commands += 1;
        }
        assert!((1000..49_000).contains(&commands), "{commands} commands");
    }
}
