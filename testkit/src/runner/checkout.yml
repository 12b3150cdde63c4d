name: checkout
description: Leaves what actions/checkout does, which for a pull request is its test merge.
inputs:
  ref: {description: A full SHA., default: ""}
  fetch-depth: {description: As in actions/checkout., default: "1"}
  persist-credentials: {description: Credentials are never kept., default: "false"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        DEPTH: ${{ inputs.fetch-depth }}
        PULL: ${{ github.event.pull_request.number }}
        BASE: ${{ github.event.pull_request.base.ref || github.event.repository.default_branch }}
        QUEUED: ${{ inputs.ref || github.event.merge_group.head_sha }}
      run: |
        scratch=$(mktemp -d)
        git clone --quiet --mirror "$TESTKIT_GIT_DIR" "$scratch"
        commit=${QUEUED:-$(git -C "$scratch" rev-parse "$BASE")}
        if [[ $PULL && ! $QUEUED ]]; then
          tree=$(git -C "$scratch" merge-tree --write-tree "$BASE" "$TESTKIT_HEAD")
          commit=$(git -C "$scratch" commit-tree -p "$BASE" -p "$TESTKIT_HEAD" -m Merge "$tree")
        fi
        git init --quiet
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
        if ((DEPTH)); then
          git fetch --quiet --depth "$DEPTH" "file://$scratch" "$commit"
        else
          git fetch --quiet "$scratch" "$commit" '+refs/heads/*:refs/remotes/origin/*'
        fi
        git checkout --quiet --detach "$commit"
        rm -rf "$scratch"
