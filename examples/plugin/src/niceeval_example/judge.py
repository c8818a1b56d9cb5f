"""A judge provider for an in-house model gateway with a JSON API of its own."""

from collections.abc import Mapping

from niceeval.adapter import Usage
from niceeval.judges import Endpoint, Prompt, Reply


class Gateway:
    base_url = "http://127.0.0.1:8080"
    api_key_env = None

    def headers(self, key: str | None) -> Mapping[str, str]:
        return {"x-api-key": key} if key else {}

    async def complete(self, prompt: Prompt, endpoint: Endpoint) -> Reply:
        request = {"model": endpoint.model, **prompt._asdict(), **endpoint.params}
        answer = await endpoint.post("/generate", request)
        usage = Usage(input_tokens=answer["read"], output_tokens=answer["written"])
        return Reply(answer["text"], usage, answer["ending"])
