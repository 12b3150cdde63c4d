#!/usr/bin/env bash
# git for a task's writer. The worktree's real git folder is outside the sandbox, so there, and in
# no other repository, git is given a stand-in.

repository() {
  while [[ ${1-} == -* ]]; do
    case $1 in
      -C) cd -- "${2-}" 2>/dev/null && shift || return ;;
      -c) shift ;;
    esac
    shift
  done
  [[ ${1-} != init && ${1-} != clone ]] && cd -P . || return
  until [[ -e .git || $PWD == / ]]; do cd .. || return; done
  echo "$PWD"
}

if [[ -z ${GIT_DIR-} && $(repository "$@") -ef $PROOFRUN_WORKTREE ]]; then
  export GIT_DIR=$PROOFRUN_GIT_DIR GIT_WORK_TREE=$PROOFRUN_WORKTREE
fi
exec "$PROOFRUN_GIT" "$@"
