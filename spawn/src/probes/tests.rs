use std::path::Path;

use super::*;

const TARGET: Target<'static> = Target { folder: "/hits", file: 7 };

fn placed(path: &str, old: Option<&str>, new: &str) -> Placement {
    let old = old.map(str::as_bytes);
    place(Source { path: Path::new(path), old, new: new.as_bytes() }, TARGET)
}

#[test]
fn a_changed_statement_is_probed_with_its_function() {
    let old = "def f():\n    a()\n    b()\n";
    let Placement::Probed(file) = placed("a.py", Some(old), &old.replace("b()", "c()")) else {
        panic!("it was not probed");
    };
    assert_eq!(file.functions, [Function { name: "f".into(), line: 1, is_test: false, probe: 0 }]);
    assert_eq!(file.statements, [Statement { lines: 3..=3, function: Some(0), probe: Some(0) }]);
}
