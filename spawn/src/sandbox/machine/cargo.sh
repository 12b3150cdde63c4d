#!/usr/bin/env bash
# Cargo rebuilds a dependency whose source has moved, so a cached `target` is of use only with the
# cargo home that built it. That home is read-only here: it serves a build that needs no download.

has_every_crate() {
  local word edges=no-dev scope=()
  case ${1-} in
    b | build | c | check | clippy | r | run) ;;
    t | test | bench | nextest) edges=all ;;
    *) return 1 ;;
  esac
  for word; do
    case $word in
      --) break ;;
      --target | --target=* | --manifest-path* | --config*) return 1 ;;
      --all-targets | --test* | --example* | --bench*) edges=all ;;
      --*features* | -F*) scope[0]=--all-features ;;
      --workspace | --all | --package* | -p*) scope[1]=--workspace ;;
    esac
  done
  CARGO_HOME=$PROOFRUN_CARGO_THEIRS "$PROOFRUN_CARGO" tree --frozen --edges "$edges" "${scope[@]}"
}

if [[ ${CARGO_HOME-} == "$PROOFRUN_CARGO_OURS" ]] && has_every_crate "$@" &>/dev/null </dev/null; then
  export CARGO_HOME=$PROOFRUN_CARGO_THEIRS
fi
exec "$PROOFRUN_CARGO" "$@"
