name: cache-restore
description: Looks for a key in the pull request's scope, and then in the default branch's. It unpacks whatever paths the entry names. A miss is no failure.
inputs:
  path: {description: A file., required: true}
  key: {description: As in actions/cache., required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        KEY: ${{ inputs.key }}
        PULL: ${{ github.event.pull_request.number }}
      run: |
        for scope in ${PULL:+pull-$PULL} main; do
          if [[ -e $TESTKIT_CACHE/$scope/$KEY ]]; then
            exec tar -xf "$TESTKIT_CACHE/$scope/$KEY" -P -C "$GITHUB_WORKSPACE"
          fi
        done
        echo "Cache not found for input keys: $KEY"
