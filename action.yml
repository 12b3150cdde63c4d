# Written by `cargo xtask codegen`. Do not edit.
name: proofrun
description: "Run a pull request's software, and record whether it was seen to work."
branding: {icon: check-circle, color: green}
inputs:
  api-key:
    description: "The model vendor's API key or subscription token, or with `workspace` Murmur's key."
  github-token:
    description: "The token that reads the pull request and, in the gate, writes the status and the comment."
    default: ${{ github.token }}
  preview-headers:
    description: "The headers that a protected preview needs, one `Name: value` to a line."
  agent:
    description: "The local agent. `none` runs only the policy's checks. Default: claude. One of `claude`, `codex`, `api`, `command`, `none`."
  agent-command:
    description: "For `--agent command`: bash that reads the prompt on stdin and prints the answer."
  agent-persona:
    description: "A persona in .proofrun/personas, or in Murmur's catalog."
  model:
    description: "The model, by its vendor's name for it. `--agent api` needs one."
  reasoning-effort:
    description: "How hard the model thinks. `claude` and `codex` have no `none`, and only `codex` has `ultra` and `persistent`. One of `none`, `low`, `medium`, `high`, `xhigh`, `max`, `ultra`, `persistent`."
  sandbox:
    description: "`true` gives each run its own namespaces, `files` uses Landlock alone, and `false` is no sandbox. Default: true. One of `true`, `files`, `false`."
  services:
    description: "What runs may reach besides the policy's `sandbox.services`, such as `localhost:5432`. A list, with one entry a line."
  workspace:
    description: "Run the agent on Murmur, in this workspace. Default: run it on this machine."
  api-url:
    description: "Reach Murmur by MCP over HTTP, at this base URL. Default: use its CLI, or that CLI's image."
  api-address:
    description: "The gRPC address that Murmur's CLI calls. Default: the CLI's own."
  record-file:
    description: "Where to write the whole record, as JSON."
  artifacts-dir:
    description: "Where to keep what checks save in $PROOFRUN_ARTIFACTS. Default: a new temporary folder."
  name:
    description: "The verifier's name, which is its status's too. A second verifier needs its own. Default: `proofrun`."
  pull:
    description: "The pull request's number, where the event does not give one."
  github-timeout:
    description: "How long one call to GitHub may take, with its retries and rate-limit waits. Default: `2m`."
  github-api-version:
    description: "The version of GitHub's REST API to ask for. Default: `2022-11-28`."
  preview-url:
    description: "The address of this change's preview, or `deployment` to wait for its GitHub deployment."
  preview-environment:
    description: "With `deployment`, the environment to wait for. By default, the change's newest deployment."
  preview-timeout:
    description: "How long to wait for the preview to be deployed and to answer on the policy's `health` path. Default: `10m`."
  comment-author:
    description: "The login that the gate comments as, if the gate has a `github-token` of its own."
  ref-only:
    description: "Only give the `ref` output, for a checkout that comes before the verification. Default: `false`."
  warm:
    description: "Save a build on a push to the default branch, and restore the nearest one before verifying. Default: `false`."
outputs:
  record:
    description: "The record as one line, for the gate."
    value: ${{ steps.link.outputs.record || steps.deliver.outputs.record || steps.spawn.outputs.record || steps.plan.outputs.receipt }}
  record-file:
    description: "Where the whole record was written, if it was asked for."
    value: ${{ steps.deliver.outputs.record-file || steps.spawn.outputs.record-file }}
  outcome:
    description: "confirmed_correct, confirmed_incorrect, not_locally_testable, stand_down, earlier_failure, broken_policy or error."
    value: ${{ steps.deliver.outputs.outcome || steps.spawn.outputs.outcome }}
  artifacts:
    description: "The folder of what checks saved, if they saved anything."
    value: ${{ steps.deliver.outputs.artifacts || steps.spawn.outputs.artifacts }}
  page:
    description: "The report page, which is one HTML file."
    value: ${{ steps.deliver.outputs.page || steps.spawn.outputs.page }}
  action:
    description: "`verify`, `warm`, `skip` or `kill`."
    value: ${{ steps.plan.outputs.action }}
  reason:
    description: "A stable word for why."
    value: ${{ steps.plan.outputs.reason }}
  slug:
    description: "The name of this pull request's agent."
    value: ${{ steps.plan.outputs.slug }}
  ref:
    description: "With `ref-only`: the commit to check out, or nothing for the event's own."
    value: ${{ steps.plan.outputs.ref }}
  build:
    description: "The commit and the digest of the build that was saved, for the gate."
    value: ${{ steps.warm.outputs.build }}
runs:
  using: composite
  steps:
    # The only step that has the GitHub token. It runs none of the change's code.
    - id: plan
      name: Read the event
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/launch" verdict-gate plan
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        PREVIEW_HEADERS: ${{ inputs.preview-headers || env.PREVIEW_HEADERS }}
        PROOFRUN_INPUT_NAME: ${{ inputs.name }}
        PROOFRUN_INPUT_PULL: ${{ inputs.pull }}
        PROOFRUN_INPUT_GITHUB_TIMEOUT: ${{ inputs.github-timeout }}
        PROOFRUN_INPUT_GITHUB_API_VERSION: ${{ inputs.github-api-version }}
        PROOFRUN_INPUT_PREVIEW_URL: ${{ inputs.preview-url }}
        PROOFRUN_INPUT_PREVIEW_ENVIRONMENT: ${{ inputs.preview-environment }}
        PROOFRUN_INPUT_PREVIEW_TIMEOUT: ${{ inputs.preview-timeout }}
        PROOFRUN_INPUT_COMMENT_AUTHOR: ${{ inputs.comment-author }}
        PROOFRUN_INPUT_REF_ONLY: ${{ inputs.ref-only }}
        PROOFRUN_INPUT_WARM: ${{ inputs.warm }}
    - id: warm
      name: Build the default branch
      if: steps.plan.outputs.action == 'warm'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/launch" spawn warm --save "$RUNNER_TEMP/proofrun-build.tar.zst"
      env:
        PROOFRUN_INPUT_BASE: ${{ steps.plan.outputs.base }}
        PROOFRUN_INPUT_SANDBOX: ${{ inputs.sandbox }}
        PROOFRUN_INPUT_SERVICES: ${{ inputs.services }}
    - name: Save the build
      if: steps.warm.outputs.build
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: proofrun-${{ steps.warm.outputs.build }}
        path: ${{ runner.temp }}/proofrun-build.tar.zst
    - name: Download the saved build
      if: steps.plan.outputs.build
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: proofrun-${{ steps.plan.outputs.build }}
        path: ${{ runner.temp }}/proofrun-build.tar.zst
      env:
        # A pull request can forge an entry, which tar would unpack to any path that it names.
        TAR_OPTIONS: --to-command='cat >"$RUNNER_TEMP/proofrun-build.tar.zst"'
    - name: Restore the saved build
      if: steps.plan.outputs.build
      continue-on-error: true
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/launch" spawn restore --archive "$RUNNER_TEMP/proofrun-build.tar.zst"
      env:
        PROOFRUN_INPUT_BUILD: ${{ steps.plan.outputs.build }}
    - id: kill
      name: End the verifier
      if: steps.plan.outputs.action == 'kill'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/launch" kill
      env:
        PROOFRUN_API_KEY: ${{ inputs.api-key || env.PROOFRUN_API_KEY }}
        PROOFRUN_INPUT_SLUG: ${{ steps.plan.outputs.slug }}
        PROOFRUN_INPUT_WORKSPACE: ${{ inputs.workspace }}
        PROOFRUN_INPUT_API_URL: ${{ inputs.api-url }}
        PROOFRUN_INPUT_API_ADDRESS: ${{ inputs.api-address }}
    - id: deliver
      name: Wake the verifier, if there is one
      if: steps.plan.outputs.action == 'verify' && steps.plan.outputs.force-new != 'true'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/launch" queue-add --preempt true --tolerate-not-running true --wait true --record-is-success true
      env:
        PROOFRUN_API_KEY: ${{ inputs.api-key || env.PROOFRUN_API_KEY }}
        PROOFRUN_INPUT_SLUG: ${{ steps.plan.outputs.slug }}
        PROOFRUN_INPUT_PROMPT_FILE: ${{ steps.plan.outputs.prompt-file }}
        PROOFRUN_INPUT_BASE: ${{ steps.plan.outputs.base }}
        PROOFRUN_INPUT_HEAD: ${{ steps.plan.outputs.head }}
        PROOFRUN_INPUT_FRESH: ${{ steps.plan.outputs.fresh }}
        PROOFRUN_INPUT_PREVIOUS: ${{ steps.plan.outputs.previous }}
        PROOFRUN_INPUT_PREVIEW_URL: ${{ steps.plan.outputs.preview-url }}
        PROOFRUN_INPUT_RECORD_FILE: ${{ inputs.record-file }}
        PROOFRUN_INPUT_ARTIFACTS_DIR: ${{ inputs.artifacts-dir }}
        PROOFRUN_INPUT_PULL: ${{ steps.plan.outputs.pull }}
        PROOFRUN_INPUT_BASE_BRANCH: ${{ steps.plan.outputs.base-branch }}
        PROOFRUN_INPUT_TRUSTED: ${{ steps.plan.outputs.trusted }}
        PROOFRUN_INPUT_SPENT: ${{ steps.plan.outputs.spent }}
        PROOFRUN_INPUT_ESTIMATED: ${{ steps.plan.outputs.estimated }}
        PROOFRUN_INPUT_ACCEPTED_FAILURES: ${{ steps.plan.outputs.accepted-failures }}
        PROOFRUN_INPUT_MESSAGE_FILE: ${{ steps.plan.outputs.message-file }}
        PROOFRUN_INPUT_MERGE_QUEUE: ${{ steps.plan.outputs.merge-queue }}
        PROOFRUN_INPUT_AGENT: ${{ inputs.agent }}
        PROOFRUN_INPUT_AGENT_COMMAND: ${{ inputs.agent-command }}
        PROOFRUN_INPUT_AGENT_PERSONA: ${{ inputs.agent-persona }}
        PROOFRUN_INPUT_MODEL: ${{ inputs.model }}
        PROOFRUN_INPUT_REASONING_EFFORT: ${{ inputs.reasoning-effort }}
        PROOFRUN_INPUT_SANDBOX: ${{ inputs.sandbox }}
        PROOFRUN_INPUT_SERVICES: ${{ inputs.services }}
        PROOFRUN_INPUT_WORKSPACE: ${{ inputs.workspace }}
        PROOFRUN_INPUT_API_URL: ${{ inputs.api-url }}
        PROOFRUN_INPUT_API_ADDRESS: ${{ inputs.api-address }}
        PREVIEW_HEADERS: ${{ inputs.preview-headers || env.PREVIEW_HEADERS }}
    - id: spawn
      name: Start a verifier
      if: steps.plan.outputs.action == 'verify' && steps.deliver.outputs.delivered != 'true'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/launch" spawn --force-new true --on-idle sleep --record-is-success true
      env:
        PROOFRUN_API_KEY: ${{ inputs.api-key || env.PROOFRUN_API_KEY }}
        PROOFRUN_INPUT_SLUG: ${{ steps.plan.outputs.slug }}
        PROOFRUN_INPUT_PROMPT_FILE: ${{ steps.plan.outputs.prompt-file }}
        PROOFRUN_INPUT_BASE: ${{ steps.plan.outputs.base }}
        PROOFRUN_INPUT_HEAD: ${{ steps.plan.outputs.head }}
        PROOFRUN_INPUT_FRESH: ${{ steps.plan.outputs.fresh }}
        PROOFRUN_INPUT_PREVIOUS: ${{ steps.plan.outputs.previous }}
        PROOFRUN_INPUT_PREVIEW_URL: ${{ steps.plan.outputs.preview-url }}
        PROOFRUN_INPUT_RECORD_FILE: ${{ inputs.record-file }}
        PROOFRUN_INPUT_ARTIFACTS_DIR: ${{ inputs.artifacts-dir }}
        PROOFRUN_INPUT_PULL: ${{ steps.plan.outputs.pull }}
        PROOFRUN_INPUT_BASE_BRANCH: ${{ steps.plan.outputs.base-branch }}
        PROOFRUN_INPUT_TRUSTED: ${{ steps.plan.outputs.trusted }}
        PROOFRUN_INPUT_SPENT: ${{ steps.plan.outputs.spent }}
        PROOFRUN_INPUT_ESTIMATED: ${{ steps.plan.outputs.estimated }}
        PROOFRUN_INPUT_ACCEPTED_FAILURES: ${{ steps.plan.outputs.accepted-failures }}
        PROOFRUN_INPUT_MESSAGE_FILE: ${{ steps.plan.outputs.message-file }}
        PROOFRUN_INPUT_MERGE_QUEUE: ${{ steps.plan.outputs.merge-queue }}
        PROOFRUN_INPUT_AGENT: ${{ inputs.agent }}
        PROOFRUN_INPUT_AGENT_COMMAND: ${{ inputs.agent-command }}
        PROOFRUN_INPUT_AGENT_PERSONA: ${{ inputs.agent-persona }}
        PROOFRUN_INPUT_MODEL: ${{ inputs.model }}
        PROOFRUN_INPUT_REASONING_EFFORT: ${{ inputs.reasoning-effort }}
        PROOFRUN_INPUT_SANDBOX: ${{ inputs.sandbox }}
        PROOFRUN_INPUT_SERVICES: ${{ inputs.services }}
        PROOFRUN_INPUT_WORKSPACE: ${{ inputs.workspace }}
        PROOFRUN_INPUT_API_URL: ${{ inputs.api-url }}
        PROOFRUN_INPUT_API_ADDRESS: ${{ inputs.api-address }}
        PREVIEW_HEADERS: ${{ inputs.preview-headers || env.PREVIEW_HEADERS }}
    - name: Keep the screenshots and other artifacts
      if: steps.deliver.outputs.artifacts || steps.spawn.outputs.artifacts
      # A full quota, or a server without this action, must not cost the verdict.
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: proofrun-${{ steps.plan.outputs.slug }}-${{ github.run_attempt }}
        path: ${{ steps.deliver.outputs.artifacts || steps.spawn.outputs.artifacts }}
        overwrite: true
    - id: named
      name: Name the report page
      if: steps.deliver.outputs.page || steps.spawn.outputs.page
      continue-on-error: true
      shell: bash
      run: cp "$PAGE" "$RUNNER_TEMP/$NAME" && echo "name=$NAME" >>"$GITHUB_OUTPUT"
      env:
        PAGE: ${{ steps.deliver.outputs.page || steps.spawn.outputs.page }}
        NAME: proofrun-${{ steps.plan.outputs.slug }}-${{ github.run_attempt }}.html
    - id: upload
      name: Keep the report page
      if: steps.named.outputs.name
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.named.outputs.name }}
        path: ${{ runner.temp }}/${{ steps.named.outputs.name }}
        archive: false
        overwrite: true
    - id: link
      name: Link the record to the report page
      if: steps.upload.outputs.artifact-id
      continue-on-error: true
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/launch" verdict-gate page
      env:
        PROOFRUN_INPUT_RECORD: ${{ steps.deliver.outputs.record || steps.spawn.outputs.record }}
        PROOFRUN_INPUT_UPLOADED_AS: ${{ steps.upload.outputs.artifact-id }}
