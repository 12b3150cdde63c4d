name: Advisories
on:
  schedule:
    - cron: "17 5 * * 1"
  pull_request:
    paths: [Cargo.lock, deny.toml]
permissions: {}
jobs:
  cargo-deny:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions: {contents: read}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - run: |
          grep ^cargo-deny testkit/tools.txt >"$RUNNER_TEMP/tools.txt"
          tools=$(testkit/install-tools "$RUNNER_TEMP/tools.txt")
          deny=("$tools"/cargo-deny-*/bin/cargo-deny)
          "${deny[0]}" --locked check advisories
