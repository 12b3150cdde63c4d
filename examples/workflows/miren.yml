# Unit tests, a preview on Miren, verification against that preview, a pinned merge, production.
# See examples/README.md for the secrets and variables.
name: pipeline
on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]
  issue_comment:
    types: [created]
  push:
    branches: [main]
permissions: {}
jobs:
  test:
    if: github.event_name == 'push' || (github.event.pull_request && !github.event.pull_request.draft)
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - run: python3 -m unittest

  preview:
    needs: test
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions: {contents: read, id-token: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: mirendev/actions/deploy@9334d41c800884161ba836a0f7fa40e203e16c77
        with:
          cluster: ${{ secrets.MIREN_CLUSTER }} # zizmor: ignore[secrets-outside-env]
          app: shop-staging
          # A label for each run, so that no run is shown the preview of another commit.
          args: --ephemeral run-${{ github.run_id }} --ttl 4h

  verify:
    needs: preview
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    cache-mode: read # Remove this line on a server that does not know it.
    concurrency:
      group: proofrun-${{ github.event.number }}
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
          preview-url: ${{ format(vars.PREVIEW_URL, format('run-{0}', github.run_id)) }}

  gate:
    needs: verify
    if: >-
      always() && ((github.event.pull_request && !github.event.pull_request.draft) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/proofrun accept')))
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {actions: read, checks: read, contents: read, pull-requests: write, statuses: write}
    steps:
      - uses: OWNER/proofrun/verdict-gate@RELEASE_SHA
        with:
          record: ${{ needs.verify.outputs.record }}
          # A merge by the workflow's own token would start no run, and so no deploy.
          merge-token: ${{ secrets.PROOFRUN_MERGE_TOKEN }} # zizmor: ignore[secrets-outside-env]

  production:
    needs: test
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    concurrency: production
    permissions: {contents: read, id-token: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: mirendev/actions/deploy@9334d41c800884161ba836a0f7fa40e203e16c77
        with:
          cluster: ${{ secrets.MIREN_CLUSTER }} # zizmor: ignore[secrets-outside-env]
          app: shop
