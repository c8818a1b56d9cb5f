"""An npm registry on the container's loopback, for the tarballs in a folder. Returns once it listens."""

import json
import os
import sys
import tarfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

PORT = 8401


def manifests(folder):
    for path in Path(folder).glob("*.tgz"):
        with tarfile.open(path) as archive:
            member = next(member for member in archive if member.name == "package/package.json")
            manifest = json.load(archive.extractfile(member))
        yield {**manifest, "dist": {"tarball": f"http://127.0.0.1:{PORT}/{path.name}"}}


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        name = unquote(self.path[1:])
        versions = {package["version"]: package for package in PACKAGES if package["name"] == name}
        if not versions:
            return super().do_GET()
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps({"name": name, "dist-tags": {}, "versions": versions}).encode())

    def log_message(self, *args):
        pass


os.chdir(sys.argv[1])
PACKAGES = list(manifests("."))
server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
if not os.fork():
    server.serve_forever()
