# Written by `cargo xtask codegen`. Do not edit.
name: proofrun-kill
description: "Ends an agent and every process that it started."
branding: {icon: check-circle, color: green}
inputs:
  api-key:
    description: "The model vendor's API key or subscription token, or with `workspace` Murmur's key."
  slug:
    description: "The agent's name."
    required: true
  tolerate-missing:
    description: "Succeed even if there is no such agent. Default: `true`."
  workspace:
    description: "Run the agent on Murmur, in this workspace. Default: run it on this machine."
  api-url:
    description: "Reach Murmur by MCP over HTTP, at this base URL. Default: use its CLI, or that CLI's image."
  api-address:
    description: "The gRPC address that Murmur's CLI calls. Default: the CLI's own."
runs:
  using: composite
  steps:
    - id: run
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/../launch" kill
      env:
        PROOFRUN_API_KEY: ${{ inputs.api-key || env.PROOFRUN_API_KEY }}
        PROOFRUN_INPUT_SLUG: ${{ inputs.slug }}
        PROOFRUN_INPUT_TOLERATE_MISSING: ${{ inputs.tolerate-missing }}
        PROOFRUN_INPUT_WORKSPACE: ${{ inputs.workspace }}
        PROOFRUN_INPUT_API_URL: ${{ inputs.api-url }}
        PROOFRUN_INPUT_API_ADDRESS: ${{ inputs.api-address }}
