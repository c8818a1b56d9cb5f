"""A toy weather agent behind HTTP. Rules stand in for its model, so it needs no key."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FORECASTS = {"Brooklyn": "sunny", "London": "rainy", "Oslo": "snowy"}
last_city: dict[str, str] = {}


def chat(session: str, message: str) -> list[dict[str, object]]:
    """The new messages of one turn, in OpenAI's format."""
    city = next((city for city in FORECASTS if city in message), last_city.get(session))
    if city is None:
        return [{"role": "assistant", "content": "Which city do you mean?"}]
    last_city[session] = city
    call = {"id": "1", "function": {"name": "get_weather", "arguments": json.dumps({"city": city})}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": FORECASTS[city]},
        {"role": "assistant", "content": f"It is {FORECASTS[city]} in {city}."},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps({"new_messages": chat(request["session"], request["message"])}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def start() -> str:
    """Serves on a free loopback port until the process ends, and returns the address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
