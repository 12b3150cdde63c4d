use super::sample::Sample;
use super::{assert_reformatted, changed_lines, placed, probed};

pub const SAMPLE: &str = r#"//! A library.
#![no_std]
#![forbid(unsafe_code, unused, missing_docs, unreachable_pub, unused_qualifications)]
#![forbid(unused_results, unused_extern_crates, let_underscore_drop)]

const fn double(n: usize) -> usize {
    n * 2 // ~~ unprobed
}

const SIZE: usize = { let half = 1; double(half) }; // ~~ unprobed unprobed
static NEXT: fn(u8) -> u8 = |n| n + 1; // ~~ hit

/// A list.
pub struct List<T>(pub [T; SIZE]);

impl<T: Copy> List<T> {
    /// The first item.
    #[inline]
    pub fn first(&self) -> T {
        #![doc = "More."]
        //! And more.
        self.0[0] // ~~ hit
    }

    /// Nothing.
    pub fn unused(&self) {}
}

/// Some sums.
pub fn sums(n: u8) -> u8 {
    /// An item.
    const ZEROS: [u8; 2] = [0; { let n = 2; n }]; // ~~ unprobed unprobed
    #[cfg(target_os = /* Why. */ "none")]
    let n = 0; // ~~ missed
    #[cfg(not(target_os = "none"))]
    let n = NEXT(n); // ~~ hit
    let add = |m: u8| match m { 0 => 1, _ => m } + 1; // ~~ hit hit missed hit
    let kind = match n { // ~~ hit
        0 => return 0, // ~~ missed
        m if m > 9 => { m } // ~~ missed missed
        _ => ZEROS[1], // ~~ hit
    };
    if kind == 1 { // ~~ hit
        0 // ~~ missed
    } else if kind == 0 { // ~~ hit
        add(n) // ~~ hit
    } else {
        unreachable!() // ~~ missed
    }
}

/// It runs between a call that fails and the reading of `errno`.
pub fn between() {}
"#;

const MAIN: &str = r#"fn main() {
    println!("{} {}", sample::sums(1), sample::List([1, 2]).first());
    std::fs::read("/").unwrap_err();
    sample::between();
    println!("{}", std::io::Error::last_os_error().kind() == std::io::ErrorKind::AlreadyExists);
    println!("done");
}
"#;

#[test]
fn a_strict_library_builds_in_the_oldest_and_newest_editions() {
    for edition in [2015, 2024] {
        let command = format!(
            "rustc -D warnings --edition {edition} --crate-type lib sample.rs && \
             rustc --edition 2024 --extern sample=libsample.rlib main.rs && ./main && exec ./main"
        );
        let sample = Sample::new("sample.rs", SAMPLE);
        sample.add("main.rs", MAIN);
        sample.check(&command, &["NEXT", "List.first", "sums", "between"], &["List.unused"]);
    }
}

#[test]
fn test_code_is_told_from_the_rest() {
    let text = "#[cfg(not(test))] fn a() {}\n#[cfg(feature = \"test\")] fn b() {}\n\
                #[tokio::test] async fn c() {}\n#[cfg(test)] mod tests { fn d() {} }\n";
    let functions = probed(placed("a.rs", None, text.as_bytes())).functions;
    assert_eq!(Vec::from_iter(functions.iter().map(|it| it.is_test)), [false, false, true, true]);
}

#[test]
fn layout_is_no_changed_statement_and_an_attribute_is_one() {
    let old = "fn f() {\n    a(1);\n    #[cfg(unix)]\n    b();\n}\n";
    assert_eq!(changed_lines("a.rs", old, "unix", "windows"), [4]);
    assert_reformatted("a.rs", old, &format!("/// Why.\n{}", old.replace("(1)", "(\n1,\n)")));
}
