use super::sample::Sample;
use super::{assert_reformatted, changed_lines};

pub const SAMPLE: &str = r#"package main // A comment.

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
	first = next(1) // ~~ hit
	hooks = struct{ Run func() }{Run: func() { // ~~ hit
		panic("never") // ~~ missed
	}}
)

type stack[T any] struct{ items []T }

func (s *stack[T]) push(item T) { s.items = append(s.items, item) } // ~~ hit

func empty() {}

func next(n int) int {
	if n > limit { // ~~ hit
		return 0 // ~~ missed
	} else if n == 1 { // ~~ hit
		return 2 // ~~ hit
	} else if n == 0 { // ~~ missed
		return 1 // ~~ missed
	} else {
		panic(n) // ~~ missed
	}
}

func main() {
	var group sync.WaitGroup // ~~ hit
	for i := 0; i < 4; i++ { // ~~ hit
		group.Add(1) // ~~ hit
		go func() { defer group.Done(); next(1) }() // ~~ hit hit hit
	}
	group.Wait() // ~~ hit
	goto jump // ~~ hit
jump:
	empty() // ~~ hit
outer:
	for { // ~~ hit
		switch first { // ~~ hit
		case 1: // ~~ missed
		case 2: // ~~ hit
			fallthrough // ~~ hit
		default: // ~~ hit
			break outer // ~~ hit
		}
	}
	select { // ~~ hit
	case <-make(chan int): // ~~ missed
	default: // ~~ hit
		(&stack[int]{}).push(1) // ~~ hit
	}
	fmt.Println(module, hooks.Run != nil, "done") // ~~ hit
	syscall.Kill(syscall.Getpid(), syscall.SIGKILL) // ~~ hit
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
    let sample = Sample::new("main.go", SAMPLE);
    sample.add("go.mod", "module sample\n\ngo 1.18\n");
    sample.check(&command, &["stack.push", "empty", "next", "main"], &["Run"]);
}

#[test]
fn layout_is_no_changed_statement_and_a_case_is_one() {
    let old = "package a\nfunc f() {\n\tswitch g(1, 2) {\n\tcase 1:\n\t\ta(); b()\n\t}\n}\n";
    assert_eq!(changed_lines("a.go", old, "case 1", "case 1, 2"), [4]);
    assert_reformatted("a.go", old, &old.replace("; ", " // Why.\n").replace("2)", "\n2,\n)"));
}
