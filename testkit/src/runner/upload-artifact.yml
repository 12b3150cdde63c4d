name: upload-artifact
description: Copies a folder to where the test can see it.
inputs:
  name: {description: As in actions/upload-artifact.}
  path: {description: A folder.}
  overwrite: {description: Always.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
      run: cp -RT "$FOLDER" "$TESTKIT_ARTIFACTS/$NAME"
