//! Runs a script under `set -eo pipefail`, except that SIGPIPE early in a pipeline is no failure.
//!
//! Each writer, meaning a command to the left of a `|`, is put in a subshell whose parent turns
//! status 141 into 0. Bash then works out the pipeline's status itself, so conditions are right.
//! Appending `|| ...` to the pipeline instead would turn `set -e` off in every function it calls.
//!
//! The inserted text has no line breaks, which keeps line numbers, and calls no function of ours,
//! so that a function of the script still works in another shell after `export -f`.

use tree_sitter::{Node, Parser};

/// Without `inherit_errexit`, bash ignores every failure in `$(...)` but that of the last command.
const OPTIONS: &str = "set -eo pipefail; shopt -s inherit_errexit; ";

/// Runs in the writer's parent, which puts an inherited ERR trap aside so as not to fire it again.
const PREPARE_PARENT: &str = concat!(
    "__proofrun_status=$? __proofrun_word=$_ __proofrun_trap=; ",
    "if [[ -o errtrace ]]; then __proofrun_trap=$(trap -p ERR); trap - ERR; fi; ",
    "trap '{ if [[ $? = 141 && -o pipefail ]]; then exit 0; fi; } 2>/dev/null' EXIT;",
);
const RESTORE_ERR_TRAP: &str = r#"eval "$__proofrun_trap";"#;
/// Gives the writer the `$_` and `$?` that it would have seen.
const RESTORE_PARAMETERS: &str = r#": "$__proofrun_word"; [[ $__proofrun_status = 0 ]] || (exit "$__proofrun_status") && (( 1 ));"#;

/// The parser has misread a script if it takes one of these for the name of a program.
const RESERVED_WORDS: [&str; 12] =
    ["{", "}", "!", "coproc", "do", "done", "then", "elif", "else", "fi", "case", "esac"];

/// The text to give to `bash -c` in place of `script`.
///
/// A script that the parser cannot read only gets the options, so SIGPIPE is a failure in it.
pub fn strict(script: &str) -> String {
    let mut edits = edits(script).unwrap_or_default();
    edits.sort_by_key(|edit| edit.start);
    let mut result = OPTIONS.to_owned();
    let mut copied = 0;
    for edit in edits {
        result += &script[copied..edit.start];
        result += &edit.text;
        copied = edit.end;
    }
    result + &script[copied..]
}

/// Replaces a range of the script's bytes.
struct Edit {
    start: usize,
    end: usize,
    text: String,
}

/// The edits that wrap each writer, or `None` if the parser cannot read the script.
fn edits(script: &str) -> Option<Vec<Edit>> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(script, None)?;
    if tree.root_node().has_error() {
        return None;
    }
    let mut edits = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if node.kind() == "command_name" && RESERVED_WORDS.contains(&&script[node.byte_range()]) {
            return None;
        }
        for child in node.children(&mut node.walk()) {
            let is_pipe = node.kind() == "pipeline" && matches!(child.kind(), "|" | "|&");
            // In the background, `kill %1` has to reach the writer itself and not a parent of ours.
            if is_pipe && !in_background(node) {
                edits.extend(wrap(script, writer(child)?, child)?);
            }
            pending.push(child);
        }
    }
    Some(edits)
}

/// The command that writes to `pipe`, without the redirections that follow it.
fn writer(pipe: Node<'_>) -> Option<Node<'_>> {
    let mut node = match pipe.prev_sibling() {
        Some(node) => node,
        // The parser puts the rest of a line inside the here-document that starts on it.
        None => pipe.parent()?.parent().filter(|n| n.kind() == "heredoc_redirect")?.parent()?,
    };
    loop {
        // It also attaches the redirection in `a && b >file | c` to the whole of `a && b`.
        node = match (node.kind(), node.child_by_field_name("body")) {
            ("redirected_statement", Some(body)) => body,
            ("list" | "pipeline" | "negated_command", _) => {
                node.named_children(&mut node.walk()).last()?
            }
            _ => return Some(node),
        };
    }
}

fn in_background(pipeline: Node<'_>) -> bool {
    let mut node = pipeline;
    loop {
        if node.next_sibling().is_some_and(|next| next.kind() == "&") {
            return true;
        }
        match node.parent() {
            Some(parent) if matches!(parent.kind(), "pipeline" | "redirected_statement") => {
                node = parent;
            }
            _ => return false,
        }
    }
}

/// The node with which a writer starts.
fn first_word<'tree>(script: &str, writer: Node<'tree>) -> Option<Node<'tree>> {
    let simple = ["command", "declaration_command", "unset_command", "variable_assignments"];
    if !simple.contains(&writer.kind()) {
        return Some(writer);
    }
    // The parser sometimes joins earlier lines to a simple command, so only its last line counts.
    let mut words = Vec::new();
    let mut end = writer.start_byte();
    for word in writer.children(&mut writer.walk()) {
        if script[end..start_of(script, word)].replace("\\\n", "").contains('\n') {
            words.clear();
        }
        words.push(word);
        end = word.end_byte();
    }
    // The keyword `time` applies to the whole pipeline, so it stays outside.
    words.into_iter().find(|word| !matches!(&script[word.byte_range()], "time" | "-p"))
}

/// Where a node starts. The parser counts the line break before `\name` as part of that word.
fn start_of(script: &str, node: Node<'_>) -> usize {
    node.end_byte() - script[node.byte_range()].trim_ascii_start().len()
}

/// The edits around one writer, or `None` if it is not clear where the writer starts.
fn wrap(script: &str, writer: Node<'_>, pipe: Node<'_>) -> Option<Vec<Edit>> {
    let first = first_word(script, writer)?;
    let start = start_of(script, first);
    let text = script.get(start..pipe.start_byte())?;
    if RESERVED_WORDS.contains(&&script[first.byte_range()]) {
        return None;
    }
    // Any command put before this writer would overwrite the PIPESTATUS that it reads.
    if text.split('|').next()?.contains("PIPESTATUS") {
        return Some(Vec::new());
    }
    // Bash fires an ERR trap inside a writer that is a function or a compound command.
    let name = writer.child_by_field_name("name").filter(|name| name.start_byte() >= start);
    let name = name.map(|name| &script[name.byte_range()]);
    let is_literal = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-./:".contains(c));
    let restore_trap = match name {
        Some(name) if is_literal(name) => format!("declare -F -- {name} >&2 && {RESTORE_ERR_TRAP}"),
        _ => RESTORE_ERR_TRAP.to_owned(),
    };
    // The redirections hide our commands from `set -x`.
    let open = format!(
        " {{ {{ {PREPARE_PARENT} }} 2>/dev/null; \
         ( {{ {restore_trap} {RESTORE_PARAMETERS} }} 2>/dev/null; "
    );
    // `|&` redirects after the writer's own redirections, so it has to move inside with them.
    let close = if pipe.kind() == "|&" { " 2>&1 ) } |" } else { " ) } |" };
    Some(vec![
        Edit { start, end: start, text: open },
        Edit { start: pipe.start_byte(), end: pipe.end_byte(), text: close.to_owned() },
    ])
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The status, standard output and standard error of bash, run in an empty folder.
    fn bash(args: &[&str]) -> (Option<i32>, String, String) {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("bash");
        command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin");
        let output = command.args(args).current_dir(&folder).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn check(script: &str, status: i32, stdout: &str) {
        let (code, out, err) = bash(&["-c", &strict(script)]);
        assert_eq!((code, out.as_str()), (Some(status), stdout), "{script}\n{err}");
    }

    #[test]
    fn a_failure_stops_the_script_wherever_it_is() {
        for failure in [
            "echo 'exit(1)' >t.py; python3 t.py | tail -5",
            "false\ntrue",
            "cc a.c | tee log",
            "failing | head -1",
            "failing | grep -q x",
            "yes | failing | cat",
            "two_steps | cat",
            "{ false; echo x; } | cat",
        ] {
            for place in ["@", "f() { @\n}; f", "( @ )", "x=$( @ )"] {
                let script = format!(
                    "failing() {{ echo x; return 3; }}; two_steps() {{ false; echo x; }}\n{}\nexit 0",
                    place.replace('@', failure)
                );
                assert_ne!(bash(&["-c", &strict(&script)]).0, Some(0), "{script}");
            }
        }
    }

    #[test]
    fn sigpipe_in_a_writer_is_no_failure() {
        for script in [
            "yes | head -1",
            "yes|cat|cat|head -1",
            "yes |& head -1",
            "yes é | # comment\n head -1 | cut -c1 | sed s/.*/y/",
            "yes \\\n | head -1",
            "x=$(yes | head -1); echo $x",
            "echo `yes | head -1`",
            "cat <<E\n$(yes | head -1)\nE",
            "true && A=1 yes 2>&1 | cat 2>&1 | head -1",
            "while :; do echo y; done | head -1",
            "{ yes; echo more; } | head -1",
            "(yes | cat) | head -1",
            "f() { trap : EXIT; yes; }; f | head -1",
            "f() { yes | head -1; }; export -f f; bash -eo pipefail -c f",
            "yes <<E | cat | head -1\ntext\nE",
            "true\n\\yes | head -1",
            "time -p yes | head -1",
            "set -Eu; trap 'exit 9' ERR; yes | head -1",
            "x=$(grep absent file | head -1 || true); echo y$x",
        ] {
            check(script, 0, "y\n");
        }
    }

    #[test]
    fn conditions_take_the_right_branch() {
        check("seq 1000000 | grep -q 5 && echo ok", 0, "ok\n");
        check("if yes | grep -q y; then echo first; else echo second; fi", 0, "first\n");
        check("if seq 1000000 | grep -q 5; then exit 1; fi", 1, "");
        check("! seq 1000000 | grep -q 5", 1, "");
        check("! false | cat", 0, "");
        check(
            "n=0; get() { ((n > 1)) && yes; }; until get | head -1; do echo $((++n)); done",
            0,
            "1\n2\ny\n",
        );
    }

    #[test]
    fn status_141_elsewhere_is_a_failure() {
        check("exit 141", 141, "");
        check("yes | sh -c 'kill -PIPE $$'; echo after", 141, "");
        check("sh -c 'kill -PIPE $$'; echo after", 141, "");
    }

    #[test]
    fn everything_else_means_what_it_does_in_bash() {
        let mut different = Vec::new();
        for script in [
            "cat <<E | tr a b\na | a\nE\necho end",
            "cat <<'E' | tr a b | cat && echo c | cat\n$(a | a)\nE",
            "x=$(cat <<E | tr a b\na\nE\n); echo $x",
            "f() { cat <<E | tr a b\na\nE\n}; export -f f; bash -c f",
            "case b in a|b) echo 'a | b' \"c | d\" \\| $((1 | 2)) | cat;; esac",
            "[[ b =~ a|b ]] && (( 1 | 2 )) && echo yes | cat",
            "ls absent 2>/dev/null |& wc -l",
            "echo a | (exit 4) & wait $!",
            "sleep 600 | cat & kill %1; wait",
            "set +e; (exit 3) | (exit 4) | true; echo $? ${PIPESTATUS[@]}",
            "set +e; false | true; echo ${PIPESTATUS[@]} | cat",
            "(exit 7) || echo $? | cat; : word; echo $_ | cat",
            "set +e; { false; echo on; } | cat",
            "set +o pipefail; false | true; yes | head -1; echo ${PIPESTATUS[@]}",
            "trap 'echo exit $?' EXIT; trap 'echo error' ERR; echo a | cat; false | cat",
            "set -E; trap 'echo error' ERR; ls absent | cat",
            "set -E; trap 'echo error' ERR; f() { false; echo on; }; f | cat",
            "echo a | cat\necho $LINENO | cat\nabsent | cat",
            "echo a | cat\nif then | fi",
            "echo a | cat\necho a | ! cat",
            "echo a | cat | cat\nv=1\necho b >/dev/null | cat\necho $v",
            "echo a | { read x; echo $x; } | cat",
            "bash -c 'false | true; false; echo $-'",
            "TIMEFORMAT=timed; time { echo a; } | cat",
        ] {
            let ours = bash(&["-c", &strict(script)]);
            let plain = bash(&["-eo", "pipefail", "-c", script]);
            if ours != plain {
                different.push((script, ours, plain));
            }
        }
        assert!(different.is_empty(), "{different:#?}");
    }

    #[test]
    fn a_script_with_no_pipeline_or_bad_syntax_only_gets_the_options() {
        for script in ["", "a || b 'c | d' # e | f", "yes | head -1; fi", "yes | head '"] {
            assert_eq!(strict(script), format!("{OPTIONS}{script}"));
        }
    }
}
