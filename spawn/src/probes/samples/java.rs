use super::harness::{Sample, assert_unchanged, changed_lines};

const TEXT: &str = r#"package sample;

import java.util.function.*;

public class Main {
    static final int LIMIT = 2;
    static final String NAME = String.valueOf(LIMIT); // ran
    static final IntUnaryOperator NEXT = n -> n + 1; // ran
    final Object lock = new Object(); // ran
    static {
        System.out.println(NAME); // ran
    }

    interface Shape {
        int sides();
        default int corners() { return sides(); } // ran
    }

    record Square(int size) implements Shape {
        Square {
            if (size < 0) throw new IllegalArgumentException(); // ran missed
        }
        @Override public int sides() { return 4; } // ran
    }

    enum Mode { ON { @Override void unused() {} }; abstract void unused(); }

    Main() {
        this(1); // ran
    }

    Main(int n) {}

    public static void main(String[] arguments) {
        new Main(); // ran
        Runnable print = () -> System.out.println(new Square(1).corners()); // ran bare
        print.run(); // ran
        outer: // ran
        for (int i = 0; ; i++)
            if (i == 0) continue outer; // ran ran
            else if (i == 9) return; // ran missed
            else break; // ran
        int size = switch (NEXT.applyAsInt(1)) { // ran
            case 1 -> throw new IllegalStateException(); // missed
            case 2 -> switch (LIMIT) { default -> 5; }; // ran ran
            default -> { yield 0; } // missed missed
        };
        switch (size) { // ran
            case 5 -> System.out.println("five"); // ran
            default -> {} // missed
        }
        switch (size) { // ran
            case 4:
            case 5:
                break; // ran
            default:
                size++; // missed
        }
        System.out.println("done"); // ran
        Runtime.getRuntime().halt(9); // ran
    }
}
"#;

#[test]
fn a_program_passes_every_lint() {
    Sample {
        path: "Main.java",
        text: TEXT,
        beside: &[],
        command: "javac -Xlint:all -Werror -d . Main.java && java sample.Main",
        entered: &[
            "Main.NEXT",
            "Shape.corners",
            "Square.Square",
            "Square.sides",
            "Main.Main",
            "Main.Main",
            "Main.main",
        ],
        not_entered: &["ON.unused"],
    }
    .check();
}

#[test]
fn layout_is_no_change_and_a_string_is_one() {
    let old = "class A {\n  void f() {\n    a();\n    b(\"c d\");\n  }\n}\n";
    assert_eq!(changed_lines("A.java", old, "c d", "c  d"), [4]);
    assert_unchanged("A.java", old, &old.replace("  ", "/** Why. */\r\n"));
}
