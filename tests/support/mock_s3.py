"""A bucket on loopback that is in one region and, like Google's, cannot delete several objects at once."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    key_id: str | None
    token: str | None


class MockS3:
    """Notes every request, so it also serves as a stand-in for an address that must not be asked."""

    def __init__(self, region="us-east-1"):
        self.region, self.objects, self.requests = region, {}, []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.bucket = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _answer(self):
        bucket, url = self.server.bucket, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        scope = self.headers.get("Authorization", "").partition("Credential=")[2].split("/")
        bucket.requests.append(
            Request(self.command, url.path, scope[0] or None, self.headers["X-Amz-Security-Token"])
        )
        key = unquote(url.path).removeprefix("/bucket").lstrip("/")
        if not scope[0]:
            self._send(404)
        elif scope[2] != bucket.region:
            self._send(301, b"<Error><Code>PermanentRedirect</Code></Error>")
        elif self.command == "POST":
            self._send(400, b"<Error><Code>NotImplemented</Code></Error>")
        elif self.command == "PUT":
            bucket.objects[key] = body
            self._send(200)
        elif self.command == "DELETE":
            bucket.objects.pop(key, None)
            self._send(204)
        elif not key:
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            rows = (
                f"<Contents><Key>{name}</Key><Size>{len(data)}</Size>"
                "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                for name, data in sorted(bucket.objects.items())
                if name.startswith(prefix)
            )
            self._send(200, f"<ListBucketResult>{''.join(rows)}</ListBucketResult>".encode())
        else:
            self._send(200 if key in bucket.objects else 404, bucket.objects.get(key, b""))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _answer

    def _send(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"0"')
        self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        self.send_header("x-amz-bucket-region", self.server.bucket.region)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)
