# A model wrote these checks, and proofrun replayed them. They now run on later changes, with no
# model. Each `expect` is the right behaviour.
paths:
  - "apps/api/**"
projects: [api]
whole-projects: true
build: make
setup: |
  ./serve &
  ./wait-for-it
files:
  - path: order.sh
    content: ./price 20
checks:
  - name: twenty items get 10% off
    run: bash $PROOFRUN_FILES/order.sh
    expect: ["cents 1800"]
  - name: no items are refused
    run: ./price 0
    exit: 2
