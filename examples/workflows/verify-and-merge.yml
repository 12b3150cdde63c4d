# Verifies each pull request, and merges it at the commit that was tested. Require the status
# "proofrun", not these jobs. Put the name of your own CI workflow under `workflow_run`.
name: proofrun
on: # zizmor: ignore[dangerous-triggers] workflow_run starts only the gate, which runs no change.
  pull_request:
    # Add `labeled` if the policy has `merge.only-labels`.
    types: [opened, synchronize, reopened, ready_for_review, edited, closed,
      unlabeled, review_request_removed]
  pull_request_review:
    types: [submitted, dismissed]
  issue_comment:
    types: [created]
  merge_group:
  push:
    branches: [main]
  workflow_dispatch: # The gate starts this to replay a pass on a base that has moved.
    inputs:
      replay-pull: {description: The pull request's number, required: true}
      replay-head: {description: The full SHA of its head, required: true}
  workflow_run:
    workflows: [CI]
    types: [completed]
permissions: {}
jobs:
  verify: # Runs the change; cannot write.
    if: >-
      github.event.merge_group || github.event.inputs || github.event.action == 'closed' ||
      (github.event.pull_request && !github.event.pull_request.draft && (github.event.changes.base ||
      contains(fromJSON('["opened", "synchronize", "reopened", "ready_for_review"]'), github.event.action))) ||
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
      - id: proofrun
        uses: OWNER/proofrun@RELEASE_SHA
        with:
          api-key: ${{ secrets.PROOFRUN_API_KEY }} # zizmor: ignore[secrets-outside-env]
          warm: true
  warm: # Builds the default branch with the same steps, and saves that build for `verify`.
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    concurrency: proofrun-warm
    permissions: {contents: read, pull-requests: read, statuses: read}
    outputs:
      build: ${{ steps.proofrun.outputs.build }}
    steps: *steps
  gate: # Writes; never runs the change.
    needs: [verify, warm]
    if: >-
      always() && github.event.action != 'closed' &&
      (needs.verify.result != 'skipped' || needs.warm.outputs.build ||
      github.event.workflow_run.event == 'pull_request' ||
      (github.event.pull_request && github.event.pull_request.head.repo.id == github.event.repository.id &&
      github.event.action != 'edited' && !github.event.pull_request.draft) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun')))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {actions: write, checks: read, contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          record: ${{ needs.verify.outputs.record }}
          build: ${{ needs.warm.outputs.build }}
          merge-token: ${{ secrets.PROOFRUN_MERGE_TOKEN }} # zizmor: ignore[secrets-outside-env]
