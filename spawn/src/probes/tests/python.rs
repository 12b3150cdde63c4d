use super::sample::Sample;

pub const SAMPLE: &str = r#"#!/usr/bin/env python3
"""The module's docstring."""
from __future__ import annotations
import asyncio, contextlib, enum, functools  # ~~ hit
from typing import Protocol  # ~~ hit

class Sized(Protocol):
    def size(self) -> int: ...

class Colour(enum.Enum):
    RED = 1  # ~~ hit

    def shout(self):
        """A method's docstring."""
        return self.name.upper()  # ~~ hit

    def unused(self):
        return 0  # ~~ missed

def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)  # ~~ hit
    return wrapper  # ~~ hit

@logged
def sign(number):
    if number > 0: return "plus"  # ~~ hit hit
    elif (zero := number == 0):  # ~~ hit
        return f"zero {zero}"  # ~~ hit
    else:
        return "minus"  # ~~ missed

def walk():
    global total
    total = 0; steps = 0  # ~~ hit hit
    for item in 1, 2:  # ~~ hit
        total += item  # ~~ hit
    else:
        yield total  # ~~ hit
    while steps:  # ~~ hit
        break  # ~~ missed
    try:  # ~~ hit
        with contextlib.nullcontext(0) as zero, contextlib.nullcontext():  # ~~ hit
            yield 1 / zero  # ~~ hit
            yield "after"  # ~~ missed
    except KeyError:  # ~~ missed
        pass  # ~~ missed
    except ZeroDivisionError:  # ~~ hit
        yield "caught"  # ~~ hit
    finally:
        yield "done"  # ~~ hit

async def classify(value):
    match value:  # ~~ hit
        case [first, *_]:  # ~~ hit
            return first  # ~~ hit
        case _:  # ~~ missed
            return None  # ~~ missed

def documented():
    """It has nothing else."""

double = lambda number: number * 2  # ~~ hit
print(__doc__, Colour.shout.__doc__, documented.__doc__, documented())  # ~~ hit
print(list(Colour), Colour.RED.shout(), sign(1), sign(0), list(walk()))  # ~~ hit
print(asyncio.run(classify([double(2)])), sorted([], key=lambda item: -item))  # ~~ hit missed
"#;

#[test]
fn python_runs_as_before_and_hits_what_it_ran() {
    for text in [SAMPLE.to_owned(), format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))] {
        let sample = Sample::new("a.py", &text);
        let printed = sample.run("python3", &["a.py"]);
        assert!(printed.ends_with("plus zero True [3, 'caught', 'done']\n4 []\n"), "{printed}");
        sample.assert_hits(
            &[
                "Colour.shout",
                "logged",
                "wrapper",
                "sign",
                "walk",
                "classify",
                "documented",
                "double",
            ],
            &["Colour.unused", "sorted callback"],
        );
        sample.remove_hits();
        assert_eq!(sample.run("python3", &["a.py"]), printed);
    }
}

#[test]
fn a_python_function_that_is_only_imported_is_not_entered() {
    let sample = Sample::new("a.py", "def unused():\n    return 1  # ~~ missed\n");
    assert_eq!(sample.run("python3", &["-c", "import a; print(a.unused.__name__)"]), "unused\n");
    sample.assert_hits(&[], &["unused"]);
}

#[test]
fn python_hits_survive_a_kill_and_replaced_builtins() {
    let text = "\
import os  # ~~ hit
os.mkdir = exec = range = None  # ~~ hit
print('up', flush=True)  # ~~ hit
os.kill(os.getpid(), 9)  # ~~ hit
print('after')  # ~~ missed
";
    let sample = Sample::new("a.py", text);
    assert_eq!(sample.run("python3", &["a.py"]), "up\n");
    sample.assert_hits(&[], &[]);
}
