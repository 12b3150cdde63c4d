use super::sample::Sample;
use super::{assert_reformatted, changed_lines};

pub const SAMPLE: &str = r#"package sample;

import java.util.function.*;

public class Main {
    static final int LIMIT = 2;
    static final String NAME = String.valueOf(LIMIT); // ~~ hit
    static final IntUnaryOperator NEXT = n -> n + 1; // ~~ hit
    final Object lock = new Object(); // ~~ hit
    static {
        System.out.println(NAME); // ~~ hit
    }

    interface Shape {
        int sides();
        default int corners() { return sides(); } // ~~ hit
    }

    record Square(int size) implements Shape {
        Square {
            if (size < 0) throw new IllegalArgumentException(); // ~~ hit missed
        }
        @Override public int sides() { return 4; } // ~~ hit
    }

    enum Mode { ON { @Override void unused() {} }; abstract void unused(); }

    Main() {
        this(1); // ~~ hit
    }

    Main(int n) {}

    public static void main(String[] arguments) {
        new Main(); // ~~ hit
        Runnable print = () -> System.out.println(new Square(1).corners()); // ~~ hit unprobed
        print.run(); // ~~ hit
        outer: // ~~ hit
        for (int i = 0; ; i++)
            if (i == 0) continue outer; // ~~ hit hit
            else if (i == 9) return; // ~~ hit missed
            else break; // ~~ hit
        int size = switch (NEXT.applyAsInt(1)) { // ~~ hit
            case 1 -> throw new IllegalStateException(); // ~~ missed
            case 2 -> switch (LIMIT) { default -> 5; }; // ~~ hit hit
            default -> { yield 0; } // ~~ missed missed
        };
        switch (size) { // ~~ hit
            case 5 -> System.out.println("five"); // ~~ hit
            default -> {} // ~~ missed
        }
        switch (size) { // ~~ hit
            case 4:
            case 5:
                break; // ~~ hit
            default:
                size++; // ~~ missed
        }
        System.out.println("done"); // ~~ hit
        Runtime.getRuntime().halt(9); // ~~ hit
    }
}
"#;

#[test]
fn a_program_passes_every_lint() {
    let sample = Sample::new("Main.java", SAMPLE);
    sample.check(
        "javac -Xlint:all -Werror -d . Main.java && java sample.Main",
        &[
            "Main.NEXT",
            "Shape.corners",
            "Square.Square",
            "Square.sides",
            "Main.Main",
            "Main.Main",
            "Main.main",
        ],
        &["ON.unused"],
    );
}

#[test]
fn layout_is_no_changed_statement_and_a_string_is_one() {
    let old = "class A {\n  void f() {\n    a();\n    b(\"c d\");\n  }\n}\n";
    assert_eq!(changed_lines("A.java", old, "c d", "c  d"), [4]);
    assert_reformatted("A.java", old, &old.replace("  ", "/** Why. */\r\n"));
}
