name: cache-save
description: Keeps a tar of one file under a key, in the scope of the run. An entry is never replaced.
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
        scope=${PULL:+pull-$PULL}
        entry=$TESTKIT_CACHE/${scope:-main}/$KEY
        mkdir -p "${entry%/*}"
        [[ -e $entry ]] || tar -cf "$entry" -P "$FILE"
