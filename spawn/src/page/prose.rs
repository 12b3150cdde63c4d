//! Sentences in which backticks mark code.

pub struct Piece {
    pub text: String,
    pub is_code: bool,
}

/// Only paired backticks have a meaning.
pub fn pieces(sentence: &str) -> Vec<Piece> {
    if !sentence.matches('`').count().is_multiple_of(2) {
        return vec![Piece { text: sentence.to_owned(), is_code: false }];
    }
    let piece = |(index, text): (usize, &str)| Piece { text: text.into(), is_code: index % 2 == 1 };
    sentence.split('`').enumerate().map(piece).collect()
}
