"""Serves the page and the API on loopback."""

import argparse
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from shop import api

PAGE = Path(__file__).parent / "static" / "index.html"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/":
            self.reply(200, "text/html; charset=utf-8", PAGE.read_bytes())
        elif url.path == "/healthz":
            self.reply_json(200, {"ok": True})
        elif url.path == "/api/menu":
            self.reply_json(200, api.menu())
        elif url.path == "/api/price":
            self.reply_price(query.get("item", ""), query.get("n", "1"))
        else:
            self.reply_json(404, {"error": "not found"})

    def reply_price(self, item: str, count: str) -> None:
        try:
            self.reply_json(200, api.price(item, int(count)))
        except ValueError as error:
            self.reply_json(400, {"error": str(error)})

    def reply_json(self, status: int, value: object) -> None:
        text = json.dumps(value, separators=(",", ":")) + "\n"
        self.reply(status, "application/json", text.encode())

    def reply(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(prog="shop", description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Handler).serve_forever()


if __name__ == "__main__":
    main()
