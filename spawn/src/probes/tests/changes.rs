//! What counts as changed.

use std::path::Path;

use super::super::{Placement, is_source};
use super::{placed, probed};

fn edited(path: &str, old: &str, from: &str, to: &str) -> Placement {
    assert!(old.contains(from), "{from}");
    placed(path, Some(old.as_bytes()), old.replacen(from, to, 1).as_bytes())
}

/// Each case is an edit, the functions that it changes, and the first lines of the statements.
#[track_caller]
fn assert_changes(path: &str, old: &str, cases: &[(&str, &str, &[&str], &[usize])]) {
    for &(from, to, functions, lines) in cases {
        let file = probed(edited(path, old, from, to));
        let names: Vec<_> = file.functions.iter().map(|function| &function.name).collect();
        let starts: Vec<_> = file.statements.iter().map(|it| *it.lines.start()).collect();
        assert_eq!(names, functions, "{from:?} to {to:?}");
        assert_eq!(starts, lines, "{from:?} to {to:?}");
    }
}

const PYTHON: &str = "\
LIMIT = 1
class Cart:
    @cached(60)
    def total(self, tax):
        start('a', (1,))
        if tax > 0:
            add(tax)
        finish()
def other():
    return 2
";

const TYPESCRIPT: &str = "\
const LIMIT = 1;
class Cart {
  @cached(60)
  total(tax: number) {
    start('a', (a?.b).c);
    if (tax > 0) {
      add(tax);
    }
    finish();
  }
}
const other = (x) => x + 2;
app.get('/cart', () => {
  switch (kind) {
    case 1: one();
    case 2: two();
  }
});
interface Item { price: number }
";

#[test]
fn a_python_edit_changes_its_own_statements_and_function() {
    let total = &["Cart.total"][..];
    assert_changes(
        "a.py",
        PYTHON,
        &[
            ("LIMIT = 1", "LIMIT = 2", &[], &[1]),
            ("add(tax)", "add(-tax)", total, &[7]),
            ("tax > 0", "tax >= 0", total, &[6]),
            ("        finish()\n", "", total, &[]),
            ("self, tax", "self, tax=0", total, &[]),
            ("cached(60)", "cached(61)", total, &[]),
            ("    @cached(60)\n", "", total, &[]),
            ("def total", "async def total", total, &[]),
            ("        finish()", "            finish()", total, &[8]),
            ("(1,)", "(1)", total, &[5]),
            ("'a'", "'a '", total, &[5]),
            ("'a'", "b'a'", total, &[5]),
            ("other", "renamed", &["renamed"], &[]),
        ],
    );
}

#[test]
fn a_typescript_edit_changes_its_own_statements_and_function() {
    let total = &["Cart.total"][..];
    let route = &["app.get('/cart') callback"][..];
    assert_changes(
        "a.ts",
        TYPESCRIPT,
        &[
            ("LIMIT = 1", "LIMIT = 2", &[], &[1]),
            ("add(tax)", "add(-tax)", total, &[7]),
            ("tax > 0", "tax >= 0", total, &[6]),
            ("    finish();\n", "", total, &[]),
            ("tax: number", "tax = 0", total, &[]),
            ("cached(60)", "cached(61)", total, &[]),
            ("}\n    finish();", "finish();\n    }", total, &[8]),
            ("'a'", "a", total, &[5]),
            ("(a?.b).c", "a?.b.c", total, &[5]),
            ("x + 2", "x + 3", &["other"], &[12]),
            ("two()", "three()", route, &[16]),
            ("case 2", "case 3", route, &[16]),
            ("one();\n    case 2:", "\n    case 2: one();", route, &[16]),
        ],
    );
}

#[test]
fn a_statement_has_its_lines_and_its_function() {
    let file = probed(edited("a.py", PYTHON, "tax > 0", "(tax\n            > 1)"));
    assert_eq!(file.functions[0].line, 4);
    assert_eq!((&file.statements[0].lines, file.statements[0].function), (&(6..=7), Some(0)));
}

#[test]
fn comments_are_no_change() {
    for (path, old, from, to) in [
        ("a.py", PYTHON, "finish()", "finish()  # Done.\n\n"),
        ("a.py", "a()\r\n", "a()", "# First.\r\na()  # Once."),
        ("a.ts", TYPESCRIPT, "    finish();", "    /** Done.\n */\n    finish(); // Really."),
        ("a.rs", "fn a() {}\n", "fn", "/// Does nothing.\nfn"),
    ] {
        assert_eq!(edited(path, old, from, to), Placement::Unchanged, "{path}: {to:?}");
    }
}

#[test]
fn layout_that_the_language_would_reject_is_never_taken_for_no_change() {
    for (path, old, from, to) in [
        ("a.py", PYTHON, "        if tax", "         if tax"),
        ("a.sh", "a\nb\n", "a\n", "a\r\n"),
        ("a.js", "a(); b()\n", ";", ""),
        ("a.go", "package a\nvar b = c(\n1,\n)\n", "1,", "1"),
    ] {
        assert_ne!(edited(path, old, from, to), Placement::Unchanged, "{path}: {to:?}");
    }
}

#[test]
fn a_function_is_told_from_its_namesake_and_from_the_functions_inside_it() {
    let old = "\
if WINDOWS:
    def home(): return 1
else:
    def home(): return 2
def routes(app):
    def check(): return 3
    app.get('/cart', lambda: 4)
    app.sort(key=lambda it: 5)
";
    assert_changes(
        "a.py",
        old,
        &[
            ("return 1", "return 2", &["home"], &[2]),
            ("    def check(): return 3\n", "", &["routes"], &[]),
            ("4", "6", &["app.get('/cart') callback"], &[7]),
            ("5", "6", &["app.sort callback of routes"], &[8]),
            ("5)\n", "5)\n    app.each(lambda: 7)\n", &["routes"], &[9, 9]),
            ("5)\n", "5)\n    return lambda: 7\n", &["routes", "returned function"], &[9, 9]),
        ],
    );
    let by_macro = "TEST(cart, total) {\n  check(1);\n}\n";
    assert_changes("a.c", by_macro, &[("1", "2", &["TEST(cart, total)"], &[2])]);
}

#[test]
fn layout_changes_no_statement() {
    let component = "<p>a b</p>\n<script>\nrun(1)\n</script>\n";
    let jsx = "show(<p>one two</p>)";
    for (path, old, from, to) in [
        ("a.py", PYTHON, "other():", "other():\n    '''Gives two.'''"),
        ("a.py", PYTHON, "add(tax)", "add(\n  tax,\n)"),
        ("a.py", PYTHON, "'a'", "\"a\""),
        ("a.py", PYTHON, "tax > 0:\n           ", "(tax>0):"),
        ("a.ts", TYPESCRIPT, "finish();", "/** Done. */ finish() // Really.\n"),
        ("a.ts", TYPESCRIPT, "add(tax)", "add(\n  tax,\n)"),
        ("a.ts", TYPESCRIPT, "'a'", "\"a\""),
        ("a.ts", TYPESCRIPT, "(x) => x + 2", "x => (x + 2)"),
        ("a.ts", TYPESCRIPT, "{\n      add(tax);\n    }", "add(tax);"),
        ("a.jsx", jsx, "one two", "\n  {/* Words. */}\n  one\n  two\n"),
        ("a.vue", component, "a b</p>", "a\n  b</p><!-- Words. -->"),
        ("a.svelte", component, "run(1)", "  run( 1 ); // Once."),
    ] {
        assert_eq!(edited(path, old, from, to), Placement::Reformatted, "{path}: {to:?}");
    }
}

#[test]
fn some_changes_have_no_statement() {
    let component = "<p>a</p>\n<script>\nrun(1)\n</script>\n";
    for (path, old, from, to) in [
        ("a.py", PYTHON, "def other():\n    return 2\n", ""),
        ("a.py", PYTHON, PYTHON, "\n"),
        ("a.py", PYTHON, "LIMIT", "#!/usr/bin/python3\nLIMIT"),
        ("a.ts", TYPESCRIPT, "tax: number", "tax: bigint"),
        ("a.ts", TYPESCRIPT, "price: number", "price: string"),
        ("a.ts", TYPESCRIPT, "const LIMIT", "/** @jsx h */ const LIMIT"),
        ("types.ts", "import { A } from 'a';\nexport type B = A;\n", "'a'", "'b'"),
        ("index.js", "export * from './a.js';\n", "a.js", "b.js"),
        ("a.d.ts", "export const a: 1;\n", "1", "2"),
        ("a.vue", component, "<p>a", "<p>b"),
        ("a.json", "[1]", "1", "2"),
    ] {
        assert_eq!(edited(path, old, from, to), Placement::NoStatement, "{path}: {to:?}");
    }
}

#[test]
fn what_the_grammars_lack_does_not_hide_a_change() {
    let old = "\
export type * from './types';
interface Store<in out T> { value: T }
const link = ((item: import('./a').Item[]) => {
  load<typeof import('./b')>(mask&bits);
  return <a href=\"?a=1&b=2\">R&D</a>;
}) as Link;
";
    let link = &["link"][..];
    assert_changes("a.tsx", old, &[("k&b", "k|b", link, &[4]), ("R&D", "R|D", link, &[5])]);
    for module in ["./a", "./b"] {
        assert_eq!(edited("a.tsx", old, module, "./c"), Placement::NoStatement);
    }
    assert_eq!(probed(placed("a.tsx", None, old.as_bytes())).functions[0].name, "link");
}

#[test]
fn a_file_that_only_exports_all_types_of_others_has_no_statement() {
    let old = "export type * from './a'\nexport type * as shapes from './b'\n";
    assert_eq!(placed("index.ts", None, old.as_bytes()), Placement::NoStatement);
    for (from, to) in [("type * from", "* from"), ("shapes", "forms"), ("./b", "./c")] {
        assert_eq!(edited("index.ts", old, from, to), Placement::NoStatement, "{from}");
    }
}

#[test]
fn generic_call_signatures_need_no_semicolons() {
    let old = "\
interface Choose {
  <Item>(items: Item[]): Item
  /** It takes the first that fits. */
  <Item, Test extends (item: Item) => boolean>(
    items: Item[],
    test: Test
  ): (fallback: Item) => Box<Item>
  <Größe>(): Größe
}
const first =
  <Kept>(items: Kept[]) => items[0]
const page = `
  <b ${first([1])}>(bold)</b>`
";
    let types = &old[..old.find("const").unwrap()];
    assert_eq!(placed("a.ts", None, types.as_bytes()), Placement::NoStatement);
    assert_changes(
        "a.ts",
        old,
        &[
            ("<Kept>", "<const Kept>", &["first"], &[]),
            ("items[0]", "items[1]", &["first"], &[11]),
            ("[1]", "[2]", &[], &[12]),
        ],
    );
}

#[test]
fn the_probe_for_an_import_stands_after_all_the_imports() {
    let imports = "import a from 'a'\nimport 'b'\nexport type C = 1\n";
    let file = probed(placed("a.ts", None, format!("{imports}a()\n").as_bytes()));
    assert!(file.text.starts_with(imports.as_bytes()));
    let probes: Vec<_> = file.statements.iter().map(|statement| statement.probe).collect();
    assert_eq!(probes, [Some(0); 3]);
}

#[test]
fn a_function_that_only_moved_has_not_changed() {
    let (first, second) = ("function a() { one() }\n", "function b() { two() }\n");
    let new = format!("{second}{first}b()\n");
    let file = probed(placed("a.js", Some([first, second].concat().as_bytes()), new.as_bytes()));
    assert_eq!((file.functions.len(), file.statements.len()), (0, 1));
}

#[test]
fn a_file_is_known_by_its_extension_or_else_its_shebang() {
    for (path, text, expected) in [
        ("a.mts", "", true),
        ("tool", "#!/usr/bin/env -S python3.12 -u\r\n", true),
        ("tool", "#!/usr/bin/node\n", true),
        ("tool", "#!/usr/bin/perl\n", false),
        ("a.txt", "#!/usr/bin/node\n", false),
        ("a.d.mts", "", false),
    ] {
        assert_eq!(is_source(Path::new(path), text.as_bytes()), expected, "{path}: {text}");
    }
}
