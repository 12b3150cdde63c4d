#!/bin/sh
# Every hook of a task's worktree. It runs the hook that git would have run without it, and lets a
# commit through only if it is attested.
ours=${0%/*} name=${0##*/}
theirs=$(git config --type=path --get-all core.hooksPath | grep -vFx -e "$ours" | tail -n 1)
theirs=${theirs:-$(git rev-parse --git-common-dir)/hooks}/$name

if [ "$name" != pre-commit ]; then
  [ -x "$theirs" ] || exit 0
  exec "$theirs" "$@"
fi

attested() { PATH=$ours/bin:$PATH proofrun-verdict-gate hook pre-commit; }
# Before theirs, which may be a script that the writer has edited, and after, since it may stage more.
attested || exit
if [ -x "$theirs" ]; then "$theirs" "$@" && attested; fi
