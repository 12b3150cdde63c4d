use super::harness::{Sample, assert_unchanged, changed_lines};

const POSIX: &str = r##"#!/bin/sh
set -eu # ran
mkdir() { echo "not this one"; } # missed
status() { echo "status $?"; } # ran
fail() { return 3; } # ran
in_a_subshell() (
    cd / # ran
    echo "$PWD" # ran
)
last() {
    fail && : # ran
    return # ran
}
fail && echo never # ran
echo "kept $?" # ran
fail && : # ran
status # ran
last || status # ran
for round in 1 2; do # ran
    if fail; then # ran
        echo never # missed
    elif [ $? = 4 ]; then # ran
        echo never # missed
    else
        echo "else $? $round" # ran
    fi
done
case $(in_a_subshell) in # ran
    /tmp) echo never ;; # missed missed
    (/)echo root ;; # ran ran
    *) ;;
esac
cat <<END | tr a-z A-Z # ran
a   $(echo b) `if true; then echo c; fi`
END
sleep 0 & # ran
wait $! # ran
true || { echo never; } # ran missed
printf 'one\ntwo\n' | while read -r line; do # ran
    echo "$line" # ran
done
PATH=/nowhere # ran
echo done # ran
kill -9 $$ # ran
echo never # missed
"##;

#[test]
fn a_posix_script_runs_the_same() {
    for command in ["exec dash tool", "exec bash tool", "exec bash --posix tool"] {
        let entered = &["status", "fail", "in_a_subshell", "last"];
        Sample {
            path: "tool",
            text: POSIX,
            beside: &[],
            command,
            entered,
            not_entered: &["mkdir"],
        }
        .check();
    }
}

#[test]
fn a_bash_script_runs_the_same() {
    let text = r#"set -Eeu # ran
trap 'echo "trapped at $LINENO"' ERR # ran
function exported {
    [[ $1 =~ (b+) ]] # ran
    echo "${BASH_REMATCH[1]}" # ran
}
even() (( $1 % 2 == 0 ))
export -f exported # ran
bash -c 'exported abbc' # ran
false | true # ran
echo "${PIPESTATUS[@]}" # bare
: last word # ran
echo "$_" # bare
even 1 && echo never # ran
echo $? # ran
TIMEFORMAT= # ran
time for _ in 1; do # ran
    echo timed # ran
    echo again # ran
done
for ((i = 0; i < 2; i++)); do # ran
    ((i + 1)) # ran
done
echo done # ran
false # ran
echo never # missed
"#;
    let (command, entered) = ("bash tool.sh", &["exported", "even"]);
    Sample { path: "tool.sh", text, beside: &[], command, entered, not_entered: &[] }.check();
}

#[test]
fn spaces_count_only_in_strings_and_here_documents() {
    let old = "echo \"$a $b\"\ncat <<END\n$a $b.\nEND\nif a; then b; fi\n";
    assert_eq!(changed_lines("a.sh", old, "\"$a $b", "\"$a  $b"), [1]);
    assert_eq!(changed_lines("a.sh", old, " $b.", "  $b."), [2]);
    assert_unchanged("a.sh", old, &old.replace("; then b; fi", "\nthen # Why.\n  b\nfi"));
}
