build: scripts/make-database.sh
setup: scripts/up.sh
env: {DATABASE_URL: "postgresql://guestbook@127.0.0.1/postgres"}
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
      proofrun-browse "localhost:$PORT"
    expect: ["listitem: Back soon"]
