build: cargo build --quiet --locked
cache: [target]
contract: [README.md]
checks:
  - name: the most common line comes first
    run: printf 'a\nb\nb\n' | target/debug/tally | paste -sd,
    expect: ["2 b,1 a"]
