"""Serves the pages to this machine only."""

import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import closing
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from niceeval.plugin import UsageError
from niceeval_view.address import Address
from niceeval_view.pages.history import watch_history
from niceeval_view.rendering import ASSETS, Renderer, policy
from niceeval_view.shelf import Shelf, stamp

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": policy("'self'") + "; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def create_app(records: Shelf) -> Starlette:
    renderer = Renderer(records.root.name, lambda address: address.url, static=False)
    renderer.compile()

    def answer(request: Request) -> Response:
        name, query = request.path_params["name"], request.query_params
        if name in ASSETS:
            return Response((files(__package__) / "static" / name).read_bytes(), 200, _HEADERS, ASSETS[name])
        shelf = records.fresh()
        if name == "stamp":
            folder = shelf.folders.get(query.get("run", ""))
            return Response(stamp([folder]) if folder else watch_history(shelf), 200, _HEADERS, "text/plain")
        given = tuple(sorted((key, value) for key, value in query.items() if value))
        with closing(shelf):
            page = renderer.render(shelf, Address(name or "history", given))
        return Response(page.body, page.status, _HEADERS, "text/html")

    # Without the check of Host, a site whose name resolves to this machine could read the records.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"], www_redirect=False)
    return Starlette(routes=[Route("/{name:path}", answer)], middleware=[hosts])


def listen(ports: Sequence[int]) -> socket.socket:
    """On the first of these ports that is free."""
    for port in ports:
        try:
            return socket.create_server((_LOOPBACK, port))
        except OSError as error:
            why = error.strerror
    raise UsageError(f"cannot listen on port {port}: {why}. Choose another with --port.")


def serve(shelf: Shelf, listener: socket.socket, *, open_browser: bool) -> None:
    config = uvicorn.Config(
        create_app(shelf), log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1
    )
    config.load()
    url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
    print(f"Viewing at {url} (Ctrl-C stops it)", flush=True)
    if open_browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    uvicorn.Server(config).run([listener])
