use super::harness::{Sample, assert_unchanged, changed_lines, probed};

const LIBRARY: &str = r#"//! A library.
#![no_std]
#![forbid(unsafe_code, unused, missing_docs, unreachable_pub, unused_qualifications)]
#![forbid(unused_results, unused_extern_crates, let_underscore_drop)]

const fn double(n: usize) -> usize {
    n * 2 // bare
}

const SIZE: usize = { let half = 1; double(half) }; // bare bare
static NEXT: fn(u8) -> u8 = |n| n + 1; // ran

/// A list.
pub struct List<T>(pub [T; SIZE]);

impl<T: Copy> List<T> {
    /// The first item.
    #[inline]
    pub fn first(&self) -> T {
        #![doc = "More."]
        //! And more.
        self.0[0] // ran
    }

    /// Nothing.
    pub fn unused(&self) {}
}

/// Some sums.
pub fn sums(n: u8) -> u8 {
    /// An item.
    const ZEROS: [u8; 2] = [0; { let n = 2; n }]; // bare bare
    #[cfg(target_os = /* Why. */ "none")]
    let n = 0; // missed
    #[cfg(not(target_os = "none"))]
    let n = NEXT(n); // ran
    let add = |m: u8| match m { 0 => 1, _ => m } + 1; // ran ran missed ran
    let kind = match n { // ran
        0 => return 0, // missed
        m if m > 9 => { m } // missed missed
        _ => ZEROS[1], // ran
    };
    if kind == 1 { // ran
        0 // missed
    } else if kind == 0 { // ran
        add(n) // ran
    } else {
        unreachable!() // missed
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
    std::process::abort();
}
"#;

#[test]
fn a_strict_library_builds_in_the_oldest_and_newest_editions() {
    for edition in [2015, 2024] {
        let command = format!(
            "ulimit -c 0; rustc -D warnings --edition {edition} --crate-type lib sample.rs && \
             rustc --edition 2024 --extern sample=libsample.rlib main.rs && exec ./main"
        );
        Sample {
            path: "sample.rs",
            text: LIBRARY,
            beside: &[("main.rs", MAIN)],
            command: &command,
            entered: &["NEXT", "List.first", "sums", "between"],
            not_entered: &["List.unused"],
        }
        .check();
    }
}

#[test]
fn test_code_is_told_from_the_rest() {
    let text = "#[cfg(not(test))] fn a() {}\n#[cfg(feature = \"test\")] fn b() {}\n\
                #[tokio::test] async fn c() {}\n#[cfg(test)] mod tests { fn d() {} }\n";
    let functions = probed("a.rs", None, text, "/hits").functions;
    assert_eq!(Vec::from_iter(functions.iter().map(|it| it.is_test)), [false, false, true, true]);
}

#[test]
fn layout_is_no_change_and_an_attribute_is_one() {
    let old = "fn f() {\n    a(1);\n    #[cfg(unix)]\n    b();\n}\n";
    assert_eq!(changed_lines("a.rs", old, "unix", "windows"), [4]);
    assert_unchanged("a.rs", old, &format!("/// Why.\n{}", old.replace("(1)", "(\n1,\n)")));
}
