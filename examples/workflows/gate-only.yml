# The gate alone, over another tool's verdict. proofrun replays nothing here, and says so.
name: review
on:
  pull_request:
  issue_comment:
    types: [created]
permissions: {}
jobs:
  review:
    if: github.event.pull_request
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions: {contents: read}
    outputs:
      verdict: ${{ steps.review.outputs.verdict }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      # Any step will do whose output is JSON like
      # {"decision": "merge", "summary": "…", "checks": [{"name": "…", "result": "pass", "detail": "…"}]}
      - id: review
        run: echo "verdict=$(your-reviewer | jq --compact-output .)" >>"$GITHUB_OUTPUT"
  gate:
    needs: review
    if: >-
      always() && (github.event.pull_request ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun accept')))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          verdict: ${{ needs.review.outputs.verdict }}
          head: ${{ github.event.pull_request.head.sha }}
