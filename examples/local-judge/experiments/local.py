import os

from niceeval import define_experiment
from niceeval.adapter import define_agent


@define_agent
async def greeter(input, ctx):
    return "Good morning! The capital of France is Paris."


experiment = define_experiment(
    agent=greeter,
    judge={
        "model": "openai/smollm2",
        "base_url": os.environ.get("JUDGE_URL", "http://127.0.0.1:8080/v1"),
        "max_concurrency": 1,
        # A model this small tends to repeat itself until something stops it.
        "params": {"temperature": 0, "max_tokens": 400},
    },
)
