#!/usr/bin/env bash
# Starts PostgreSQL, and the guestbook on $PORT, and returns once both answer.
set -euo pipefail

# Debian and Ubuntu keep the server's programs off PATH.
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
# A run has its own loopback, so the usual port is always free.
pg_ctl start --silent --wait --pgdata ~/pg --log ~/pg.log \
  --options="-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"

python3 app.py >~/app.log 2>&1 &
until curl -sf -o /dev/null "localhost:$PORT/api/entries"; do
  kill -0 $! 2>/dev/null || { cat ~/app.log && exit 1; }
  sleep 0.05
done
