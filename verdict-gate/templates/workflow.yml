# In branch protection, require the status `proofrun` rather than either job.
#
# On a self-hosted runner or Murmur, add `closed` to the types, so that each verifier ends with its
# pull request. To merge as well, give the gate a `merge-token`, `checks: read` and `actions: read`,
# and listen for `unlabeled` and `workflow_run`, so that a hold or a slow check is looked at again.
name: proofrun
on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited]
  issue_comment:
    types: [created]
  merge_group:
permissions: {}
jobs:
  # This job runs the change and holds the model key. It can write nothing.
  verify:
    if: >-
      github.event.merge_group ||
      (github.event.pull_request && !github.event.pull_request.draft &&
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
        with:
          fetch-depth: 0
          persist-credentials: false
      # Toolchains are installed here. The build belongs in the policy's `setup`.
      - id: proofrun
        uses: OWNER/proofrun@RELEASE_SHA
        with:
          api-key: ${{ secrets.PROOFRUN_API_KEY }} # zizmor: ignore[secrets-outside-env]

  # This job writes the status and the comment. It never runs the change.
  gate:
    needs: verify
    if: >-
      always() && (needs.verify.result != 'skipped' ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun ')))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          record: ${{ needs.verify.outputs.record }}
