setup: "true"
teardown: "true"
cache: [target]
checks: [{name: one, run: ./price 1, expect: [100]}]
contract: [api.md]
risks: {ui: [web], lock: [locks], egress: [net]}
skip: [docs]
protected: [.proofrun]
health: /up
base: false
forks: true
evidence: replayed
accept: {by-author: false}
merge: {method: rebase, hold-labels: [wait], stand-downs: true}
limits: {minutes: 2.5, turns: 7, dollars: 1, dollars-per-pull: 3}
sandbox: {read: [/usr], write: [/var/tmp], env: [TZ]}
tasks: {writer: codex, reviewer: codex}
