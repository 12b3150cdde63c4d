#!/usr/bin/env bash
# Makes an empty PostgreSQL cluster. Every run then starts from its own copy of it.
set -euo pipefail

# Debian and Ubuntu keep the server's programs off PATH.
for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
initdb --no-sync --auth=trust --username=guestbook --locale=C --encoding=UTF8 ~/pg >/dev/null
