"""An RTSP camera on loopback. It sends an MPEG transport stream in RTP packets, inside the RTSP connection."""

import base64
import contextlib
import re
import socketserver
import struct
import threading

_DESCRIPTION = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:video\r\n"
_PAYLOAD = 7 * 188


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while request := b"".join(iter(lambda: self.rfile.readline().removeprefix(b"\r\n"), b"")).decode("latin-1"):
            status, headers, body = self.answer(request)
            sequence = re.search(r"CSeq: (\d+)", request)[1]
            lines = [f"RTSP/1.0 {status}", f"CSeq: {sequence}", f"Content-Length: {len(body)}", *headers, "", body]
            self.wfile.write("\r\n".join(lines).encode())
            if request.startswith("PLAY"):
                return self.play()
        return None

    def answer(self, request):
        if base64.b64encode(self.server.login.encode()).decode() not in request:
            return "401 Unauthorized", ['WWW-Authenticate: Basic realm="camera"'], ""
        if request.startswith("SETUP") and "/TCP" not in request:
            return "461 Unsupported Transport", [], ""
        headers = ["Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"]
        return "200 OK", headers, _DESCRIPTION if request.startswith("DESCRIBE") else ""

    def play(self):
        with contextlib.suppress(ConnectionError):
            for number, start in enumerate(range(0, len(self.server.stream), _PAYLOAD)):
                packet = struct.pack(">BBHII", 0x80, 33, number, 0, 1) + self.server.stream[start : start + _PAYLOAD]
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)


@contextlib.contextmanager
def rtsp_camera(stream, login):
    """Yield its host and port. `login` is user:password."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.stream, server.login, server.daemon_threads = stream, login, True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield "{}:{}".format(*server.server_address)
        finally:
            server.shutdown()
