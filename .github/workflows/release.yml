# Releases the version in Cargo.toml from the chosen branch. See CONTRIBUTING.md.
name: Release
on: workflow_dispatch
permissions: {}
concurrency: release
jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write # The tag and the release.
      id-token: write # Signing the provenance.
      attestations: write # Storing it.
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target aarch64-unknown-linux-gnu
      - run: cargo xtask dist --twice --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/attest-build-provenance@a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32 # v4.1.0
        with:
          subject-path: target/dist/*
      - run: xtask/publish target/dist
        env:
          GH_TOKEN: ${{ github.token }}
