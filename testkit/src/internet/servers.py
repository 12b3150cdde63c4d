"""A resolver, web servers and proxies, for a network namespace that holds nothing else."""

import base64
import hashlib
import io
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PUBLIC, PUBLIC_IPV6 = "11.0.0.1", "2600::1"
NAMES = {
    "example.com": [PUBLIC],
    "www.public.test": [PUBLIC],
    "other.test": [PUBLIC],
    "both.test": [PUBLIC, PUBLIC_IPV6],
    "ipv6.test": [PUBLIC_IPV6],
    "down.test": ["11.0.0.2"],
    "half-down.test": ["11.0.0.2", PUBLIC],
    "intranet.test": ["10.0.0.1"],
    "mixed.test": ["10.0.0.1", PUBLIC],
    "link-local.test": ["169.254.7.7"],
    "mapped.test": ["::ffff:169.254.7.7"],
    "loopback.test": ["127.0.0.1"],
    "registry.test": ["10.0.0.2"],
    "files.registry.test": ["10.0.0.2"],
    "proxy.corp.test": ["10.0.0.3"],
}
A, TXT, AAAA = b"\0\1", b"\0\x10", b"\0\x1c"
WEB_PORTS = [80, 443, 5432, 8080]
PROXY_PORT, STRICT_PROXY_PORT = 3128, 3129
LOGIN = base64.b64encode(b"me:s3cret-l0gin").decode()
MEGABYTE = bytes(range(250)) * 4000


def log(line: str) -> None:
    with open("log", "a") as file:
        file.write(line + "\n")


def addresses_of(name: str, is_ipv4: bool) -> list[str] | None:
    if name == "rebinding.test":
        # The first answer is public, and every later one is not.
        is_first = "lookup rebinding.test" not in Path("log").read_text()
        return [PUBLIC if is_first else "169.254.7.7"] if is_ipv4 else []
    found = NAMES.get(name)
    if found is None or (PUBLIC in found and Path("hide-public-names").exists()):
        return None
    return [address for address in found if ("::" not in address) == is_ipv4]


def records_of(name: str, kind: bytes) -> list[bytes] | None:
    """Besides its addresses, each name has one text record."""
    found = addresses_of(name, kind == A)
    if found is None:
        return None
    if kind in (A, AAAA):
        family = socket.AF_INET if kind == A else socket.AF_INET6
        return [socket.inet_pton(family, address) for address in found]
    return [b"\x06a text"] if kind == TXT else []


def resolve(server: socket.socket) -> None:
    while True:
        query, sender = server.recvfrom(512)
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, kind = ".".join(labels), query[at + 1 : at + 5]
        found = records_of(name, kind[:2])
        if kind[:2] != AAAA:
            log(f"lookup {name}")
        flags = b"\x81\x83" if found is None else b"\x81\x80"
        reply = query[:2] + flags + bytes([0, 1, 0, len(found or []), 0, 0, 0, 0])
        reply += query[12 : at + 5]
        for data in found or []:
            reply += b"\xc0\x0c" + kind + bytes([0, 0, 0, 0, 0, len(data)]) + data
        server.sendto(reply, sender)


def read_head(reader: io.BufferedReader) -> tuple[list[str], dict[str, str]]:
    words, headers = reader.readline().decode().split(), {}
    while line := reader.readline().decode().strip():
        name, value = line.split(":", 1)
        headers[name.lower()] = value.strip()
    return words, headers


def read_body(reader: io.BufferedReader, headers: dict[str, str]) -> bytes:
    if "transfer-encoding" not in headers:
        return reader.read(int(headers.get("content-length", 0)))
    body = b""
    while size := int(reader.readline(), 16):
        body += reader.read(size + 2)[:-2]
    reader.readline()
    return body


def web(client: socket.socket) -> None:
    """`/download/MEGABYTES[/PER_SECOND]`, `/sum` of the body, or else where the request arrived."""
    here = "{}:{}".format(*client.getsockname()).removeprefix("::ffff:")
    log(f"connect {here}")
    reader = client.makefile("rb")
    (_, path, _), headers = read_head(reader)
    body = read_body(reader, headers)
    client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
    if path.startswith("/download/"):
        size, *rate = map(int, path.split("/")[2:])
        started = time.monotonic()
        for sent in range(size):
            if rate:
                time.sleep(max(0, started + sent / rate[0] - time.monotonic()))
            client.sendall(MEGABYTE)
    elif path == "/sum":
        client.sendall(hashlib.sha256(body).hexdigest().encode())
    else:
        client.sendall(f"reached {here}\n".encode())


def copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def proxy(client: socket.socket) -> None:
    reader = client.makefile("rb")
    (method, target, _), headers = read_head(reader)
    log(f"proxy {method} {target}")
    if headers.get("proxy-authorization") != f"Basic {LOGIN}":
        return client.sendall(b"HTTP/1.1 407 Login\r\n\r\n")
    authority, _, path = target.removeprefix("http://").partition("/")
    host, _, port = authority.partition(":")
    is_strict = client.getsockname()[1] == STRICT_PROXY_PORT
    if is_strict and (host[0].isdigit() or (method == "CONNECT" and port != "443")):
        return client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
    if method == "TRACE" or path == "error":
        status = 200 if method == "TRACE" else 503
        return client.sendall(f"HTTP/1.1 {status} Yours\r\n\r\n{headers}".encode())
    with socket.create_connection((NAMES.get(host, [host])[0], int(port or 80))) as server:
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(client, server)).start()
        else:
            body = read_body(reader, headers)
            head = f"{method} /{path} HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n"
            server.sendall(head.encode() + body)
        copy(server, client)


def serve(client: socket.socket, handler: Callable[[socket.socket], None]) -> None:
    with client, suppress(OSError, ValueError):
        handler(client)


def accept(listener: socket.socket, handler: Callable[[socket.socket], None]) -> None:
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0], handler)).start()


def main() -> None:
    handlers = dict.fromkeys(WEB_PORTS, web) | {PROXY_PORT: proxy, STRICT_PROXY_PORT: proxy}
    for port, handler in handlers.items():
        listener = socket.create_server(
            ("::", port), family=socket.AF_INET6, backlog=1024, dualstack_ipv6=True
        )
        threading.Thread(target=accept, args=(listener, handler)).start()
    resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.53", 53))
    print("ready", flush=True)
    resolve(resolver)


main()
