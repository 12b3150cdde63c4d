#!/usr/bin/env bash
# Starts the shop on $PORT, and returns once it answers.
set -euo pipefail

log=$(mktemp)
python3 -m shop --port "$PORT" >"$log" 2>&1 &
until curl -sf -o /dev/null "localhost:$PORT/healthz"; do
  if ! kill -0 $! 2>/dev/null; then
    cat "$log"
    exit 1
  fi
  sleep 0.02
done
