version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: monthly}
    cooldown: {default-days: 7}
    groups:
      crates: {patterns: ["*"]}
