# Written by `cargo xtask codegen`. Do not edit.
name: proofrun-verdict-gate
description: "Report a record on its pull request, and merge what passed."
branding: {icon: check-circle, color: green}
inputs:
  github-token:
    description: "The token that reads the pull request and, in the gate, writes the status and the comment."
    default: ${{ github.token }}
  merge-token:
    description: "An App's or a person's token that may merge. Without one, nothing is merged."
  api-key:
    description: "With `slug` and `workspace`: Murmur's key."
  record:
    description: "The verify job's `record` output."
  record-file:
    description: "A file that holds a record, as JSON or as one line; `-` is standard input."
  verdict:
    description: "Another tool's verdict, as JSON. It is marked as claimed."
  verdict-file:
    description: "A file that holds another tool's verdict."
  head:
    description: "The full SHA of the commit that the other tool tested."
  slug:
    description: "Collect this agent's record or, from Murmur, its verdict, which is marked as claimed."
  agent-wait:
    description: "With `slug`: how long to wait for an agent that is still working. Default: `10m`."
  workspace:
    description: "Run the agent on Murmur, in this workspace. Default: run it on this machine."
  api-url:
    description: "Reach Murmur by MCP over HTTP, at this base URL. Default: use its CLI, or that CLI's image."
  api-address:
    description: "The gRPC address that Murmur's CLI calls. Default: the CLI's own."
  name:
    description: "The verifier's name, which is its status's too. A second verifier needs its own. Default: `proofrun`."
  pull:
    description: "The pull request's number, where the event does not give one."
  github-timeout:
    description: "How long one call to GitHub may take, with its retries and rate-limit waits. Default: `2m`."
  github-api-version:
    description: "The version of GitHub's REST API to ask for. Default: `2022-11-28`."
  build:
    description: "The `build` output of the job that ran `warm`. The gate then only publishes its digest."
  merge-wait:
    description: "How long a merge waits for other checks to finish. Default: `10m`."
  wake-marker:
    description: "The HTML comment that tells agents not to wake for the gate's comment. Default: `<!-- proofrun-no-wake -->`."
outputs:
  decision:
    description: "`pass` or `block`."
    value: ${{ steps.run.outputs.decision }}
  reason:
    description: "A stable word for why, or for why a pass was not merged."
    value: ${{ steps.run.outputs.reason }}
  merged:
    description: "`true` if the pull request is merged at the tested commit."
    value: ${{ steps.run.outputs.merged }}
  merge-commit:
    description: "The commit that the merge put on the base branch."
    value: ${{ steps.run.outputs.merge-commit }}
  comment-url:
    description: "The address of the gate's comment."
    value: ${{ steps.run.outputs.comment-url }}
runs:
  using: composite
  steps:
    - id: run
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/../launch" verdict-gate
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        PROOFRUN_MERGE_TOKEN: ${{ inputs.merge-token || env.PROOFRUN_MERGE_TOKEN }}
        PROOFRUN_API_KEY: ${{ inputs.api-key || env.PROOFRUN_API_KEY }}
        PROOFRUN_INPUT_RECORD: ${{ inputs.record }}
        PROOFRUN_INPUT_RECORD_FILE: ${{ inputs.record-file }}
        PROOFRUN_INPUT_VERDICT: ${{ inputs.verdict }}
        PROOFRUN_INPUT_VERDICT_FILE: ${{ inputs.verdict-file }}
        PROOFRUN_INPUT_HEAD: ${{ inputs.head }}
        PROOFRUN_INPUT_SLUG: ${{ inputs.slug }}
        PROOFRUN_INPUT_AGENT_WAIT: ${{ inputs.agent-wait }}
        PROOFRUN_INPUT_WORKSPACE: ${{ inputs.workspace }}
        PROOFRUN_INPUT_API_URL: ${{ inputs.api-url }}
        PROOFRUN_INPUT_API_ADDRESS: ${{ inputs.api-address }}
        PROOFRUN_INPUT_NAME: ${{ inputs.name }}
        PROOFRUN_INPUT_PULL: ${{ inputs.pull }}
        PROOFRUN_INPUT_GITHUB_TIMEOUT: ${{ inputs.github-timeout }}
        PROOFRUN_INPUT_GITHUB_API_VERSION: ${{ inputs.github-api-version }}
        PROOFRUN_INPUT_BUILD: ${{ inputs.build }}
        PROOFRUN_INPUT_MERGE_WAIT: ${{ inputs.merge-wait }}
        PROOFRUN_INPUT_WAKE_MARKER: ${{ inputs.wake-marker }}
