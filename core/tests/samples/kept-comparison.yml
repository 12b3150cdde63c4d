# A model wrote these checks, and proofrun replayed them. They now run on later changes, with no
# model. Each `expect` is the right behaviour.
paths:
  - "**"
seed: echo 7 >$PROOFRUN_DATA/mine
checks:
  - name: twenty items get 10% off
    run: python3 till.py 20; python3 draw.py $PROOFRUN_ARTIFACTS/own.png
    expect: ["cents 1800"]
  - name: small orders are as before
    run: python3 till.py list <$PROOFRUN_DATA/mine
    same: true
    within: 2.5
