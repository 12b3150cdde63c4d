#!/usr/bin/env bash
# Starts PostgreSQL on $PORT2 and the guestbook on $PORT, and returns once both answer.
set -euo pipefail

# Debian and Ubuntu keep the server's programs off PATH.
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
PGDATA=$(mktemp -d)
export PGDATA DATABASE_URL=postgresql://guestbook@127.0.0.1:$PORT2/postgres
# Later steps of this run get these too.
printf '%s\n' "PGDATA=$PGDATA" "DATABASE_URL=$DATABASE_URL" >>"$PROOFRUN_ENV"

# PostgreSQL refuses to run as root, and the sandbox cannot switch users. In a user namespace of
# its own, the same user has another name.
unprivileged=()
((EUID != 0)) || unprivileged=(unshare --user)
"${unprivileged[@]}" initdb --no-sync --auth=trust --username=guestbook --locale=C --encoding=UTF8 >/dev/null
"${unprivileged[@]}" pg_ctl start --silent --wait --log="$PGDATA/log" \
  --options="-p $PORT2 -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"

python3 app.py >"$PGDATA/app.log" 2>&1 &
until curl -sf -o /dev/null "localhost:$PORT/api/entries"; do
  kill -0 $! 2>/dev/null || { cat "$PGDATA/app.log" && exit 1; }
  sleep 0.05
done
