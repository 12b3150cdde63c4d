use super::harness::{Sample, assert_unchanged, changed_lines};

const TEXT: &str = r#"package main // A comment.

import (
	_ "embed"
	"fmt"
	"sync"
	"syscall"
)

//go:embed go.mod
var module string

const limit = 2

var (
	first = next(1) // ran
	hooks = struct{ Run func() }{Run: func() { // ran
		panic("never") // missed
	}}
)

type stack[T any] struct{ items []T }

func (s *stack[T]) push(item T) { s.items = append(s.items, item) } // ran

func empty() {}

func next(n int) int {
	if n > limit { // ran
		return 0 // missed
	} else if n == 1 { // ran
		return 2 // ran
	} else if n == 0 { // missed
		return 1 // missed
	} else {
		panic(n) // missed
	}
}

func main() {
	var group sync.WaitGroup // ran
	for i := 0; i < 4; i++ { // ran
		group.Add(1) // ran
		go func() { defer group.Done(); next(1) }() // ran ran ran
	}
	group.Wait() // ran
	goto jump // ran
jump:
	empty() // ran
outer:
	for { // ran
		switch first { // ran
		case 1: // missed
		case 2: // ran
			fallthrough // ran
		default: // ran
			break outer // ran
		}
	}
	select { // ran
	case <-make(chan int): // missed
	default: // ran
		(&stack[int]{}).push(1) // ran
	}
	fmt.Println(module, hooks.Run != nil, "done") // ran
	syscall.Kill(syscall.Getpid(), syscall.SIGKILL) // ran
}
// No line break ends this."#;

#[test]
fn a_program_passes_vet_and_the_race_detector() {
    let go = testkit::tools::path("go");
    let go = go.display();
    let command = format!(
        "export CC=gcc CGO_ENABLED=1 GOTOOLCHAIN=local GOFLAGS=-race; \
         '{go}' vet && '{go}' build -o sample && exec ./sample"
    );
    Sample {
        path: "main.go",
        text: TEXT,
        beside: &[("go.mod", "module sample\n\ngo 1.18\n")],
        command: &command,
        entered: &["stack.push", "empty", "next", "main"],
        not_entered: &["Run"],
    }
    .check();
}

#[test]
fn layout_is_no_change_and_a_case_is_one() {
    let old = "package a\nfunc f() {\n\tswitch g(1, 2) {\n\tcase 1:\n\t\ta(); b()\n\t}\n}\n";
    assert_eq!(changed_lines("a.go", old, "case 1", "case 1, 2"), [4]);
    assert_unchanged("a.go", old, &old.replace("; ", " // Why.\n").replace("2)", "\n2,\n)"));
}
