name: upload-artifact
description: Copies a folder, or one file that is not to be zipped, to where the test can see it.
inputs:
  name: {description: As in actions/upload-artifact. It is ignored for a file that is not zipped.}
  path: {description: A folder or a file.}
  archive: {description: Whether to zip it., default: "true"}
  overwrite: {description: Always.}
outputs:
  artifact-id:
    description: Here it is the inode of the copy.
    value: ${{ steps.copy.outputs.id }}
runs:
  using: composite
  steps:
    - id: copy
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        SOURCE: ${{ inputs.path }}
        ARCHIVE: ${{ inputs.archive }}
      run: |
        if [ "$ARCHIVE" = false ]; then test -f "$SOURCE"; NAME=${SOURCE##*/}; fi
        cp -RT "$SOURCE" "$TESTKIT_ARTIFACTS/$NAME"
        stat -c id=%i "$TESTKIT_ARTIFACTS/$NAME" >>"$GITHUB_OUTPUT"
