import os

from niceeval import define_config

config = define_config(
    judge={
        "model": os.environ.get("JUDGE_MODEL", "anthropic/claude-haiku-4-5"),
        "base_url": os.environ.get("JUDGE_URL"),
    }
)
