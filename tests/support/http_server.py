"""An HTTP server on loopback that serves files, with ranges, and fails in the ways that real ones do."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Request(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        answers = self.server.routes.get(unquote(urlsplit(self.path).path), [status(404)])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        with suppress(ConnectionError):
            (answer if callable(answer) else file(answer))(self)

    def reply(self, code, body=b"", headers=None, cut_after=None):
        self.send_response(code)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:cut_after])

    def log_message(self, *_):
        pass


def file(content, *, cut_after=None, ranges=True, headers=None):
    """An answer that sends `content`, or hangs up after `cut_after` bytes of it."""

    def answer(request):
        tag = f'"{hashlib.sha256(content).hexdigest()[:16]}"'
        sent = {"ETag": tag} | (headers or {})
        if not (ranges and "Range" in request.headers and request.headers.get("If-Range", tag) == tag):
            return request.reply(200, content, sent, cut_after)
        start = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(content):
            return request.reply(416)
        sent["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return request.reply(206, content[start:], sent, cut_after)

    return answer


def status(code, headers=None):
    return lambda request: request.reply(code, headers=headers)


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.requests = []  # (path with query, headers)

    def add(self, path, *answers):
        """Serve bytes or answer functions at `path`, one a request and the last for ever. Returns the URL."""
        self.routes[path] = list(answers)
        return self.url + path

    def stop(self):
        self.shutdown()
        self.server_close()


@contextmanager
def serving():
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.stop()
