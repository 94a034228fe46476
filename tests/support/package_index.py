"""A Python index and an npm registry on loopback, each with one package, `shout`."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler

WHEEL = "shout-1.0-py3-none-any.whl"
PASSWORD = "index-password"


def _wheel():
    files = {
        "shout.py": "def shout(text):\n    return text.upper()\n",
        "shout-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n",
        "shout-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
        "Tag: py3-none-any\n",
    }
    record = "shout-1.0.dist-info/RECORD"
    files[record] = "".join(f"{name},,\n" for name in (*files, record))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def _tarball():
    files = {
        "package/package.json": '{"name": "shout", "version": "1.0.0"}',
        "package/index.js": "module.exports = text => text.toUpperCase()",
    }
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


class PackageIndex(BaseHTTPRequestHandler):
    """It answers only to those who log in."""

    wheel, tarball = _wheel(), _tarball()
    logins = (f"Bearer {PASSWORD}", "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode())

    def do_GET(self):
        kind, body = self.pages().get(self.path, ("text/plain", None))
        known = self.headers["authorization"] in self.logins
        self.send_response(401 if not known else 200 if body else 404)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def pages(self):
        dist = {
            "tarball": f"http://{self.headers['host']}/shout/-/shout-1.0.0.tgz",
            "integrity": "sha512-"
            + base64.b64encode(hashlib.sha512(self.tarball).digest()).decode(),
        }
        versions = {"1.0.0": {"name": "shout", "version": "1.0.0", "dist": dist}}
        packument = {"name": "shout", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        return {
            "/simple/shout/": ("text/html", f'<a href="/{WHEEL}">{WHEEL}</a>'.encode()),
            f"/{WHEEL}": ("application/zip", self.wheel),
            "/shout": ("application/json", json.dumps(packument).encode()),
            "/shout/-/shout-1.0.0.tgz": ("application/gzip", self.tarball),
        }

    def log_message(self, *_):
        pass
