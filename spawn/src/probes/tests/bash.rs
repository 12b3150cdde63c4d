use super::sample::Sample;
use super::{assert_reformatted, changed_lines};

pub const SAMPLE: &str = r##"#!/bin/sh
set -eu # ~~ hit
mkdir() { echo "not this one"; } # ~~ missed
status() { echo "status $?"; } # ~~ hit
fail() { return 3; } # ~~ hit
in_a_subshell() (
    cd / # ~~ hit
    echo "$PWD" # ~~ hit
)
last() {
    fail && : # ~~ hit
    return # ~~ hit
}
fail && echo never # ~~ hit
echo "kept $?" # ~~ hit
fail && : # ~~ hit
status # ~~ hit
last || status # ~~ hit
set -- 1 2 # ~~ hit
for round do # ~~ hit
    if fail; then # ~~ hit
        echo never # ~~ missed
    elif [ $? = 4 ]; then # ~~ hit
        echo never # ~~ missed
    else
        echo "else $? $round" # ~~ hit
    fi
done
case $(in_a_subshell) in # ~~ hit
    /tmp) echo never ;; # ~~ missed missed
    (/)echo root ;; # ~~ hit hit
    *) ;;
esac
cat <<END | tr a-z A-Z # ~~ hit
a   $(echo b) `if true; then echo c; fi`
END
sleep 0 & # ~~ hit
wait $! # ~~ hit
true || { echo never; } # ~~ hit missed
printf 'one\ntwo\n' | while read -r line; do # ~~ hit
    echo "$line" # ~~ hit
done
PATH=/nowhere # ~~ hit
echo done # ~~ hit
kill -9 $$ # ~~ hit
echo never # ~~ missed
"##;

#[test]
fn a_posix_script_runs_the_same() {
    for command in ["exec dash tool", "exec bash tool", "exec bash --posix tool"] {
        let entered = &["status", "fail", "in_a_subshell", "last"];
        let sample = Sample::new("tool", SAMPLE);
        sample.check(command, entered, &["mkdir"]);
    }
}

#[test]
fn a_bash_script_runs_the_same() {
    let text = r#"set -Eeu # ~~ hit
trap 'echo "trapped at $LINENO"' ERR # ~~ hit
function exported {
    [[ $1 =~ (b+) ]] # ~~ hit
    echo "${BASH_REMATCH[1]}" # ~~ hit
}
even() (( $1 % 2 == 0 ))
export -f exported # ~~ hit
bash -c 'exported abbc' # ~~ hit
false | true # ~~ hit
echo "${PIPESTATUS[@]}" # ~~ unprobed
: last word # ~~ hit
echo "$_" # ~~ unprobed
even 1 && echo never # ~~ hit
echo $? # ~~ hit
TIMEFORMAT= # ~~ hit
time for _ in 1; do # ~~ hit
    echo timed # ~~ hit
    echo again # ~~ hit
done
for ((i = 0; i < 2; i++)); do # ~~ hit
    ((i + 1)) # ~~ hit
done
echo done # ~~ hit
false # ~~ hit
echo never # ~~ missed
"#;
    let (command, entered) = ("bash tool.sh", &["exported", "even"]);
    let sample = Sample::new("tool.sh", text);
    sample.check(command, entered, &[]);
}

#[test]
fn spaces_count_only_in_strings_and_here_documents() {
    let old = "echo \"$a $b\"\ncat <<END\n$a $b.\nEND\nif a; then b; fi\n";
    assert_eq!(changed_lines("a.sh", old, "\"$a $b", "\"$a  $b"), [1]);
    assert_eq!(changed_lines("a.sh", old, " $b.", "  $b."), [2]);
    assert_reformatted("a.sh", old, &old.replace("; then b; fi", "\nthen # Why.\n  b\nfi"));
}
