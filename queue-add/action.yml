# Written by `cargo xtask codegen`. Do not edit.
name: proofrun-queue-add
description: "Sends an agent a follow-up or a newer commit."
branding: {icon: check-circle, color: green}
inputs:
  api-key:
    description: "The model vendor's API key or subscription token, or with `workspace` Murmur's key."
  slug:
    description: "The agent's name."
    required: true
  prompt:
    description: "What to ask. When verifying, what the change claims to do."
  prompt-file:
    description: "The prompt, from a file, or `-` for stdin."
  preempt:
    description: "End the running turn and drop the waiting ones first, as one step. Default: `false`."
  tolerate-not-running:
    description: "Succeed, with `delivered` false, if the agent is not running. Default: `false`."
  wait:
    description: "Wait for this turn to end. Default: `false`."
  base:
    description: "What the change is merged into. Default: the event's base, or the default branch."
  head:
    description: "The commit to verify. Default: the event's head or, in a terminal, the working tree."
  policy:
    description: "A policy file to use in place of the default branch's."
  fresh:
    description: "Ask the agent, even where an earlier result would do. Default: `false`."
  previous:
    description: "An earlier record, whose evidence may spare a model call."
  preview-url:
    description: "A deployment of the change, which checks get as $PREVIEW_URL."
  record-file:
    description: "Where to write the whole record, as JSON."
  artifacts-dir:
    description: "Where to keep what checks save in $PROOFRUN_ARTIFACTS. Default: a new temporary folder."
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
outputs:
  delivered:
    description: "False if the agent was not running and that was tolerated."
    value: ${{ steps.run.outputs.delivered }}
  agent-ref:
    description: "The agent's slug."
    value: ${{ steps.run.outputs.agent-ref }}
  phase:
    description: "After a wait: the agent's phase, such as PHASE_SLEEPING."
    value: ${{ steps.run.outputs.phase }}
  is-error:
    description: "After a wait: whether the turn broke."
    value: ${{ steps.run.outputs.is-error }}
  response:
    description: "After a wait: the answer, or the verdict's summary."
    value: ${{ steps.run.outputs.response }}
  structured-output:
    description: "After a wait: the answer as JSON, or the verdict."
    value: ${{ steps.run.outputs.structured-output }}
  outcome:
    description: "confirmed_correct, confirmed_incorrect, not_locally_testable, stand_down, earlier_failure, broken_policy or error."
    value: ${{ steps.run.outputs.outcome }}
  record:
    description: "The record as one line, for the gate."
    value: ${{ steps.run.outputs.record }}
  record-file:
    description: "Where the whole record was written, if it was asked for."
    value: ${{ steps.run.outputs.record-file }}
  artifacts:
    description: "The folder of what checks saved, if they saved anything."
    value: ${{ steps.run.outputs.artifacts }}
  page:
    description: "The report page, which is one HTML file."
    value: ${{ steps.run.outputs.page }}
runs:
  using: composite
  steps:
    - id: run
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/../launch" queue-add
      env:
        PROOFRUN_API_KEY: ${{ inputs.api-key || env.PROOFRUN_API_KEY }}
        PROOFRUN_INPUT_SLUG: ${{ inputs.slug }}
        PROOFRUN_INPUT_PROMPT: ${{ inputs.prompt }}
        PROOFRUN_INPUT_PROMPT_FILE: ${{ inputs.prompt-file }}
        PROOFRUN_INPUT_PREEMPT: ${{ inputs.preempt }}
        PROOFRUN_INPUT_TOLERATE_NOT_RUNNING: ${{ inputs.tolerate-not-running }}
        PROOFRUN_INPUT_WAIT: ${{ inputs.wait }}
        PROOFRUN_INPUT_BASE: ${{ inputs.base }}
        PROOFRUN_INPUT_HEAD: ${{ inputs.head }}
        PROOFRUN_INPUT_POLICY: ${{ inputs.policy }}
        PROOFRUN_INPUT_FRESH: ${{ inputs.fresh }}
        PROOFRUN_INPUT_PREVIOUS: ${{ inputs.previous }}
        PROOFRUN_INPUT_PREVIEW_URL: ${{ inputs.preview-url }}
        PROOFRUN_INPUT_RECORD_FILE: ${{ inputs.record-file }}
        PROOFRUN_INPUT_ARTIFACTS_DIR: ${{ inputs.artifacts-dir }}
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
