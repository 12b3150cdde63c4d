# In branch protection, require the status `proofrun` rather than any job.
#
# On a self-hosted runner or Murmur, add `closed` to the types, so that each verifier ends with its
# pull request. To merge as well, give the gate a `merge-token`, `checks: read` and `actions: write`.
# proofrun's examples/workflows/verify-and-merge.yml also looks again when a hold or a check ends.
name: proofrun
on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited]
  issue_comment:
    types: [created]
  merge_group:
  push:
    branches: [main]
  workflow_dispatch: # The gate starts this to replay a pass on a base that has moved.
    inputs:
      replay-pull: {description: The pull request's number, required: true}
      replay-head: {description: The full SHA of its head, required: true}
permissions: {}
jobs:
  # This job runs the change and holds the model key. It can write nothing.
  verify:
    if: >-
      github.event.merge_group || github.event.inputs ||
      (github.event.pull_request && !github.event.pull_request.draft &&
      (github.event.action != 'edited' || github.event.changes.base)) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun verify'))
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    cache-mode: read # Remove this line on a server that does not know it.
    concurrency:
      group: proofrun-${{ github.event.number || github.run_id }}
      cancel-in-progress: true
    permissions: {contents: read, pull-requests: read, statuses: read}
    outputs:
      record: ${{ steps.proofrun.outputs.record }}
    steps: &steps
      # For a comment or a replay, the checkout would otherwise be the default branch's.
      - id: head
        if: github.event.issue || github.event.inputs
        uses: OWNER/proofrun@RELEASE_SHA
        with: {ref-only: true}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ steps.head.outputs.ref }}
          fetch-depth: 0
          persist-credentials: false
      # Install toolchains here. Installing dependencies and compiling belong in the policy's `build`.
      - id: proofrun
        uses: OWNER/proofrun@RELEASE_SHA
        with:
          api-key: ${{ secrets.PROOFRUN_API_KEY }} # zizmor: ignore[secrets-outside-env]
          warm: true

  # This job builds the default branch with the same steps, and saves that build for `verify`.
  warm:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    concurrency: proofrun-warm
    permissions: {contents: read, pull-requests: read, statuses: read}
    outputs:
      build: ${{ steps.proofrun.outputs.build }}
    steps: *steps

  # This job writes the status and the comment. It never runs the change.
  gate:
    needs: [verify, warm]
    if: >-
      always() && (needs.verify.result != 'skipped' || needs.warm.outputs.build ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun')))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          record: ${{ needs.verify.outputs.record }}
          build: ${{ needs.warm.outputs.build }}
