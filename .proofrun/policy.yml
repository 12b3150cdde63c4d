# yaml-language-server: $schema=../schemas/policy.json
build: cargo build --quiet --workspace --locked
setup: echo "PATH=$PWD/target/debug:$PATH" >>"$PROOFRUN_ENV"
cache: [target]
contract: [README.md, docs/reference.md]
checks:
  - name: the demo passes a good change and blocks a bad one
    # This check is already in a run, and a run cannot make another inside itself.
    run: cargo xtask demo --sandbox false
    expect: ["Passed: Give 10% off", "Blocked: Simplify the check"]
  - name: generated files are up to date
    run: cargo xtask codegen --check && echo up to date
    expect: [up to date]
protected:
  - .proofrun/**
  - .github/**
  - "**/CODEOWNERS"
  - "**/action.yml"
  - launch
  - xtask/publish
limits: {minutes: 45}
