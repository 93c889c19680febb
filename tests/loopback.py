"""A file server on the loopback interface, with ranges and scripted faults.

with FileServer(folder) as server:
    server.script("a.mp4", Status(429), Cut(1000))  # the next two requests; later ones succeed
    fetch(server.url("a.mp4"))
"""

import mimetypes
import re
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


@dataclass
class Status:
    code: int
    retry_after: int | None = None


@dataclass
class Cut:
    """Close the connection after this many bytes of the body."""

    after: int


class Stall(Cut):
    """Send this many bytes, set the server's `stalled`, and hang until the server stops."""


@dataclass
class Part:
    """Answer with a well-formed 206 that holds at most this many bytes."""

    size: int


@dataclass
class Request:
    name: str
    headers: dict
    time: float


class FileServer(ThreadingHTTPServer):
    def __init__(self, folder, ranges=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.ranges = Path(folder), ranges
        self.requests, self.faults = [], {}
        self.stalled, self.stopping = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def url(self, name=""):
        return f"http://127.0.0.1:{self.server_port}/{quote(name)}"

    def script(self, name, *faults):
        """One fault, or None, for each of the next requests for `name`."""
        self.faults[name] = iter(faults)

    def always(self, name, fault):
        self.faults[name] = repeat(fault)

    def asked(self, name):
        return [request for request in self.requests if request.name == name]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, unquote(urlsplit(self.path).path).lstrip("/")
        server.requests.append(Request(name, dict(self.headers), time.time()))
        fault, path = next(server.faults.get(name, iter(())), None), server.folder / name
        if isinstance(fault, Status):
            return self._start(fault.code, {"Retry-After": fault.retry_after, "Content-Length": 0})
        if ".." in Path(name).parts or not path.is_file():
            return self._start(404, {"Content-Length": 0})
        body = path.read_bytes()
        size, tag = len(body), f'"{zlib.crc32(body)}"'
        headers = {"ETag": tag, "Content-Type": mimetypes.guess_type(name)[0] or "application/octet-stream"}
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if isinstance(fault, Part):
            first = int(span[1]) if span else 0
            body, fault = body[first : first + fault.size], None
            headers["Content-Range"] = f"bytes {first}-{first + len(body) - 1}/{size}"
        elif span and server.ranges and self.headers.get("If-Range", tag) == tag:
            first, last = int(span[1]), min(int(span[2] or size), size - 1)
            if first >= size:
                return self._start(416, {"Content-Range": f"bytes */{size}", "Content-Length": 0})
            body, headers["Content-Range"] = body[first : last + 1], f"bytes {first}-{last}/{size}"
        self._start(206 if "Content-Range" in headers else 200, headers | {"Content-Length": len(body)})
        with suppress(ConnectionError):
            self.wfile.write(body[: fault.after] if fault else body)
        if isinstance(fault, Stall):
            server.stalled.set()
            server.stopping.wait()
        return None

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
