# Verifies each pull request, and merges it at the commit that was tested. Require the status
# "proofrun", not these jobs. Put the name of your own CI workflow under `workflow_run`.
name: proofrun
on: # zizmor: ignore[dangerous-triggers] workflow_run starts only the gate, which runs no change.
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited, unlabeled, closed]
  issue_comment:
    types: [created]
  merge_group:
  workflow_run:
    workflows: [CI]
    types: [completed]
permissions: {}
jobs:
  verify: # Runs the change; cannot write.
    if: >-
      github.event.merge_group || github.event.action == 'closed' ||
      (github.event.pull_request && !github.event.pull_request.draft &&
      github.event.action != 'unlabeled' &&
      (github.event.action != 'edited' || github.event.changes.base)) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun verify'))
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    concurrency:
      group: proofrun-${{ github.event.number || github.run_id }}
      cancel-in-progress: true
    permissions: {contents: read, pull-requests: read, statuses: read}
    outputs:
      record: ${{ steps.proofrun.outputs.record }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, persist-credentials: false}
      - id: proofrun
        uses: OWNER/proofrun@RELEASE_SHA
        with:
          api-key: ${{ secrets.PROOFRUN_API_KEY }} # zizmor: ignore[secrets-outside-env]
  gate: # Writes; never runs the change.
    needs: verify
    if: >-
      always() && github.event.action != 'closed' &&
      (needs.verify.result != 'skipped' || github.event.workflow_run.event == 'pull_request' ||
      github.event.action == 'unlabeled' ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun ')))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {actions: read, checks: read, contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          record: ${{ needs.verify.outputs.record }}
          merge-token: ${{ secrets.PROOFRUN_MERGE_TOKEN }} # zizmor: ignore[secrets-outside-env]
