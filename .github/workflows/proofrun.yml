# proofrun verifies its own pull requests. It is built from the default branch, never from the
# change, so that a change is not its own judge. Other repositories pin a release instead.
name: proofrun
on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited]
  issue_comment:
    types: [created]
  merge_group:
  push:
    branches: [main]
permissions: {}
jobs:
  verify:
    if: >-
      github.event.merge_group ||
      (github.event.pull_request && !github.event.pull_request.draft &&
      (github.event.action != 'edited' || github.event.changes.base)) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun verify'))
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    concurrency:
      group: proofrun-${{ github.event.number || github.run_id }}
      cancel-in-progress: true
    permissions: {contents: read, pull-requests: read, statuses: read}
    outputs:
      record: ${{ steps.proofrun.outputs.record }}
    steps: &steps
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - id: proofrun
        uses: ./
        with:
          api-key: ${{ secrets.PROOFRUN_API_KEY }} # zizmor: ignore[secrets-outside-env]
          warm: true
  warm:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    concurrency: proofrun-warm
    permissions: {contents: read, pull-requests: read, statuses: read}
    outputs:
      build: ${{ steps.proofrun.outputs.build }}
    steps: *steps
  gate:
    needs: [verify, warm]
    if: >-
      always() && (needs.verify.result != 'skipped' || needs.warm.outputs.build ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun')))
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: ./verdict-gate
        with:
          record: ${{ needs.verify.outputs.record }}
          build: ${{ needs.warm.outputs.build }}
