use super::sample::Sample;
use super::{Placement, assert_reformatted, changed_lines, placed};

const STRICT: &str = "-O2 -Wall -Wextra -Werror -pedantic -Wshadow -Wredundant-decls -Wundef";

pub const SAMPLE: &str = r#"#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#define EXPORT
#define DECLARE(name) int name = 1
#define EACH(i, n) for (i = 0; i < n; i++)

int EXPORT unused(void) { return 0; } /* ~~ missed */

static char *first(int count, ...) {
    va_list list;
    char *found;
    va_start(list, count); /* ~~ hit */
    found = va_arg(list, char *); /* ~~ hit */
    va_end(list); /* ~~ hit */
    return found; /* ~~ hit */
}

static int divided(int n) { /* ~~ unprobed */
    if (n)
#ifdef NOWHERE
        return 1;
#else
        return 2;
#endif
    return 3;
}

int main(void) {
    static int calls = 0;
    int sizes[] = {1, 2}; /* ~~ hit */
    DECLARE(one); /* ~~ hit */
    int i;
    errno = EINTR; /* ~~ hit */
    printf("%d %d %s\n", errno, __LINE__, first(1, "a")); /* ~~ hit */
    if (calls) /* ~~ hit */
        return 1; /* ~~ missed */
    else if (one) /* ~~ hit */
        goto next; /* ~~ hit */
    calls++; /* ~~ missed */
next:
    switch (sizes[0]) { /* ~~ hit */
    case 1:
        calls++; /* ~~ hit */
        /* fall through */
    case 2:
        break; /* ~~ hit */
    default:
        return 2; /* ~~ missed */
    }
    EACH(i, 2) { /* ~~ hit */
        calls++; /* ~~ hit */
    }
#ifdef NOWHERE
    calls = 0; /* ~~ missed */
#endif
#pragma GCC unroll 2
    for (i = 0; i < 2; i++) /* ~~ unprobed */
        calls++; /* ~~ hit */
    printf("%d done\n", calls + divided(0)); /* ~~ hit */
    fflush(stdout); /* ~~ hit */
    return raise(SIGKILL); /* ~~ hit */
}
"#;

#[test]
fn a_c89_program_builds_with_no_warning() {
    let sample = Sample::new("main.c", &format!("\u{feff}{SAMPLE}"));
    sample.check(
        &format!("gcc -std=c89 {STRICT} main.c && exec ./a.out"),
        &["first", "divided", "main"],
        &["unused"],
    );
}

#[test]
fn a_header_serves_c_and_cpp_in_one_program() {
    let text = "#ifndef TWICE_H
#define TWICE_H
inline int twice(int n) {
    int sum = n + n; // ~~ hit
    return sum; // ~~ hit
}
static inline void unused(void) {}
#endif
";
    let library = "#include \"twice.h\"\n#include \"twice.h\"\nextern int twice(int n);\n";
    let main =
        "#include <cstdio>\n#include \"twice.h\"\nint main() { printf(\"%d done\\n\", twice(2)); }";
    let command = format!(
        "gcc -std=c99 {STRICT} -Wno-redundant-decls -c twice.c && g++ {STRICT} main.cc twice.o && ./a.out"
    );
    let sample = Sample::new("twice.h", text);
    sample.add("twice.c", library);
    sample.add("main.cc", main);
    sample.check(&command, &["twice"], &["unused"]);
}

#[test]
fn layout_is_no_changed_statement_and_a_string_is_one() {
    let old = "void f(void) {\n  a();\n  b(\"c d\");\n}\n";
    assert_eq!(changed_lines("a.c", old, "c d", "c  d"), [3]);
    assert_reformatted("a.c", old, &old.replace("  ", "/* Why. */\r\n"));
}

#[test]
fn a_cpp_header_is_in_an_unknown_language() {
    let old = "namespace shapes\n{\ninline int sides() { return 3; }\n}\n";
    let new = old.replace('3', "4");
    assert_eq!(placed("a.h", Some(old.as_bytes()), new.as_bytes()), Placement::NoStatement);
}
