"""A guestbook. It talks to PostgreSQL through psql, so it needs no driver."""

import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = """<!doctype html>
<title>Guestbook</title>
<h1>Guestbook</h1>
<ul></ul>
<script type="module">
  for (const entry of await (await fetch("/api/entries")).json()) {
    const line = document.createElement("li");
    line.textContent = entry;
    document.querySelector("ul").append(line);
  }
</script>
"""


def sql(statement: str, text: str = "") -> str:
    command = ["psql", "-XAtq", "-vON_ERROR_STOP=1", f"-vtext={text}", os.environ["DATABASE_URL"]]
    return subprocess.check_output(command, input=statement, text=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/api/entries":
            entries = sql("SELECT coalesce(json_agg(text ORDER BY id), '[]') FROM entries")
            self.reply(200, "application/json", entries)
        else:
            self.reply(200, "text/html", PAGE)

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        sql("INSERT INTO entries (text) VALUES (:'text')", text)
        self.reply(201, "text/plain", "stored\n")

    def reply(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    sql("CREATE TABLE IF NOT EXISTS entries (id serial PRIMARY KEY, text text NOT NULL)")
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
