use super::harness::{Sample, assert_unchanged, changed_lines};

const STRICT: &str = "-O2 -Wall -Wextra -Werror -pedantic -Wshadow -Wredundant-decls -Wundef";

const PROGRAM: &str = r#"#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#define EXPORT
#define DECLARE(name) int name = 1
#define EACH(i, n) for (i = 0; i < n; i++)

int EXPORT unused(void) { return 0; } /* missed */

static char *first(int count, ...) {
    va_list list;
    char *found;
    va_start(list, count); /* ran */
    found = va_arg(list, char *); /* ran */
    va_end(list); /* ran */
    return found; /* ran */
}

int main(void) {
    static int calls = 0;
    int sizes[] = {1, 2}; /* ran */
    DECLARE(one); /* ran */
    int i;
    errno = EINTR; /* ran */
    printf("%d %d %s\n", errno, __LINE__, first(1, "a")); /* ran */
    if (calls) /* ran */
        return 1; /* missed */
    else if (one) /* ran */
        goto next; /* ran */
    calls++; /* missed */
next:
    switch (sizes[0]) { /* ran */
    case 1:
        calls++; /* ran */
        /* fall through */
    case 2:
        break; /* ran */
    default:
        return 2; /* missed */
    }
    EACH(i, 2) { /* ran */
        calls++; /* ran */
    }
#ifdef NOWHERE
    calls = 0; /* missed */
#endif
#pragma GCC unroll 2
    for (i = 0; i < 2; i++) /* bare */
        calls++; /* ran */
    printf("%d done\n", calls); /* ran */
    fflush(stdout); /* ran */
    return raise(SIGKILL); /* ran */
}
"#;

#[test]
fn a_c89_program_builds_with_no_warning() {
    Sample {
        path: "main.c",
        text: &format!("\u{feff}{PROGRAM}"),
        beside: &[],
        command: &format!("gcc -std=c89 {STRICT} main.c && exec ./a.out"),
        entered: &["first", "main"],
        not_entered: &["unused"],
    }
    .check();
}

#[test]
fn a_header_serves_c_and_cpp_in_one_program() {
    let text = "#ifndef TWICE_H
#define TWICE_H
inline int twice(int n) {
    int sum = n + n; // ran
    return sum; // ran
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
    Sample {
        path: "twice.h",
        text,
        beside: &[("twice.c", library), ("main.cc", main)],
        command: &command,
        entered: &["twice"],
        not_entered: &["unused"],
    }
    .check();
}

#[test]
fn layout_is_no_change_and_a_string_is_one() {
    let old = "void f(void) {\n  a();\n  b(\"c d\");\n}\n";
    assert_eq!(changed_lines("a.c", old, "c d", "c  d"), [3]);
    assert_unchanged("a.c", old, &old.replace("  ", "/* Why. */\r\n"));
}
