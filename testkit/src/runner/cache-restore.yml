name: cache-restore
description: Looks for a key in the pull request's scope, and then in the default branch's. A miss is no failure.
inputs:
  path: {description: A file., required: true}
  key: {description: As in actions/cache., required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FILE: ${{ inputs.path }}
        KEY: ${{ inputs.key }}
        PULL: ${{ github.event.pull_request.number }}
      run: |
        for scope in ${PULL:+pull-$PULL} main; do
          if [[ -e $TESTKIT_CACHE/$scope/$KEY ]]; then
            exec install -D "$TESTKIT_CACHE/$scope/$KEY" "$FILE"
          fi
        done
        echo "Cache not found for input keys: $KEY"
