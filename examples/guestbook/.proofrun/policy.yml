setup: scripts/up.sh
# A fast shutdown, which frees the server's shared memory.
teardown: |
  pid=$(head -n 1 "$PGDATA/postmaster.pid")
  kill -INT "$pid"
  while [ -e "$PGDATA/postmaster.pid" ]; do sleep 0.05; done
contract: [README.md]
checks:
  - name: an entry reaches the database
    run: |
      curl -s --data "Lovely tea" "localhost:$PORT/api/entries"
      psql -XAt "$DATABASE_URL" -c "SELECT 'rows: ' || count(*) FROM entries WHERE text = 'Lovely tea'"
    expect: [stored, "rows: 1"]
  - name: the page shows an entry
    run: |
      curl -s --data "Back soon" "localhost:$PORT/api/entries"
      scripts/page.sh
    expect: ["<li>Back soon</li>"]
