#!/usr/bin/env bash
# Usage: checks.sh CHECKS FOLDER COMMIT
#
# The checks by hand, in a fresh clone. Each line of CHECKS is the text to expect, a tab and a
# command. There is no sandbox, and the clone and its servers are left for the runner to remove. The
# clone borrows this repository's objects, so it costs little more than one plain `git checkout`.
# $BUILD, if it is set, installs and compiles the project first.
set -euo pipefail

git clone --quiet --shared --no-checkout . "$2"
cd "$2"
git checkout --quiet --detach "$3"
bash -ec "${BUILD-}" >&2
if [[ -x scripts/up.sh ]]; then scripts/up.sh; fi

while IFS=$'\t' read -r expect command; do
  # With `-q`, grep would leave at the first match and break the command's pipe.
  if bash -c "$command" </dev/null 2>&1 | grep -F -- "$expect" >&2; then
    echo pass
  else
    echo FAIL
  fi
done <"$1"
