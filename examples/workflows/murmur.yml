# One verifier on Murmur for the life of each pull request. It explores there, and its verdict is
# replayed here. Require the status "proofrun", not these jobs.
name: proofrun
on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited, closed]
  issue_comment:
    types: [created]
  merge_group:
permissions: {}
jobs:
  verify: # Wakes or starts the verifier, replays its checks, and ends it on close. Cannot write.
    if: >-
      github.event.merge_group || github.event.action == 'closed' ||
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
    steps:
      # For a comment, the checkout would otherwise be the default branch's.
      - id: head
        if: github.event.issue
        uses: OWNER/proofrun@RELEASE_SHA
        with: {ref-only: true}
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ steps.head.outputs.ref }}
          fetch-depth: 0
          persist-credentials: false
      # The replay runs here, so install the project's toolchains here too.
      - id: proofrun
        uses: OWNER/proofrun@RELEASE_SHA
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }} # zizmor: ignore[secrets-outside-env]
          workspace: ${{ vars.MURMUR_WORKSPACE }}
  gate: # Writes; never runs the change.
    needs: verify
    if: >-
      always() && github.event.action != 'closed' && (needs.verify.result != 'skipped' ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun')))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          record: ${{ needs.verify.outputs.record }}
