# One verifier on Murmur for the life of each pull request. Nothing is run here, so its verdict is
# only claimed. Require the status "proofrun", not this job.
name: proofrun
on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
permissions: {}
concurrency:
  group: proofrun-${{ github.event.number }}
  cancel-in-progress: true
jobs:
  verify:
    if: github.event.action != 'closed'
    runs-on: ubuntu-24.04
    permissions: {contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, persist-credentials: false}
      - id: deliver
        uses: OWNER/proofrun/queue-add@RELEASE_SHA
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }} # zizmor: ignore[secrets-outside-env]
          workspace: ${{ vars.MURMUR_WORKSPACE }}
          slug: verify-pr-${{ github.event.number }}
          head: ${{ github.event.pull_request.head.sha }}
          preempt: true
          tolerate-not-running: true
      - if: steps.deliver.outputs.delivered == 'false'
        uses: OWNER/proofrun/spawn@RELEASE_SHA
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }} # zizmor: ignore[secrets-outside-env]
          workspace: ${{ vars.MURMUR_WORKSPACE }}
          slug: verify-pr-${{ github.event.number }}
          on-idle: sleep
          force-new: true
          wait: false
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }} # zizmor: ignore[secrets-outside-env]
          workspace: ${{ vars.MURMUR_WORKSPACE }}
          slug: verify-pr-${{ github.event.number }}
  teardown:
    if: github.event.action == 'closed'
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/proofrun/kill@RELEASE_SHA
        with:
          api-key: ${{ secrets.MURMUR_API_KEY }} # zizmor: ignore[secrets-outside-env]
          workspace: ${{ vars.MURMUR_WORKSPACE }}
          slug: verify-pr-${{ github.event.number }}
