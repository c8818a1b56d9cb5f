"""What the scripted models say, and the one tool."""

PLAN = "Find which browsers ship WebGPU, then write one page."
QUERY = {"query": "WebGPU browser support"}
NOTES = "The specification is at https://www.w3.org/TR/webgpu/."
REPORT = "WebGPU gives web pages access to the GPU.\n\nSources: https://www.w3.org/TR/webgpu/"


def web_search(query: str) -> str:
    """Searches the web."""
    return f"1 result for {query}: https://www.w3.org/TR/webgpu/"
