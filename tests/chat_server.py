"""A mock of OpenAI's chat completions API on the loopback interface, with scripted replies.

with ChatServer(Reply(429), says("A dog runs.")) as server:  # the first two replies; later ones name the picture
    ...server.url...
"""

import json
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any

from loopback import FileServer


@dataclass
class Reply:
    status: int = 200
    body: Any = None
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})
    hangs: bool = False  # until the server stops


def says(content, finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return Reply(body={"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]})


def error(status, message, **more):
    return Reply(status, {"error": {"message": message, **more}})


class ChatServer(FileServer):
    """It starts and stops as a FileServer does, and serves no files."""

    def __init__(self, *replies, models=("only",), together=1):
        """No request is answered until `together` of them have arrived."""
        super().__init__(".")
        self.RequestHandlerClass, self.barrier = _Handler, threading.Barrier(together)
        self.replies, self.models, self.url = list(replies), models, f"http://127.0.0.1:{self.server_port}/v1"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(Reply(body={"object": "list", "data": [{"id": name} for name in self.server.models]}))

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(asked | {"key": self.headers["Authorization"], "time": time.monotonic()})
        self.server.barrier.wait(30)
        try:
            reply = self.server.replies.pop(0)
        except IndexError:
            reply = says(f"Picture {zlib.crc32(json.dumps(asked['messages']).encode())} is shown.")
        if reply.hangs:
            self.server.stopping.wait()
        self._send(reply)

    def _send(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(OSError):  # the client may have given up
            self.send_response(reply.status)
            for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
