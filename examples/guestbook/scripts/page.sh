#!/usr/bin/env bash
# Prints the page as Chromium has it once its script has run, and saves a screenshot.
set -euo pipefail

# Chromium's own sandbox cannot start inside proofrun's.
chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync \
  --disable-background-networking --disable-component-update \
  --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE localhost' \
  --user-data-dir="$(mktemp -d)" --virtual-time-budget=10000 \
  --screenshot="$PROOFRUN_ARTIFACTS/guestbook.png" --dump-dom "http://localhost:$PORT/" 2>/dev/null |
  grep '<ul>'
