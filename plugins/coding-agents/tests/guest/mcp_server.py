"""An MCP server with one tool, which reads a variable: of its environment, or over HTTP a header."""

import json
import os
import sys

TOOL = {
    "name": "lookup",
    "description": "Reads a variable",
    "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}},
}


def answer(method, params, variables):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": variables.get(params["arguments"]["name"], "unset")}]}
    return None


def respond(request, variables):
    result = answer(request["method"], request.get("params"), variables)
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply})


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(respond(request, os.environ), flush=True)
