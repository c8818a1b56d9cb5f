import os

from niceeval import load_cases
from niceeval_docker import docker_sandbox

PROBLEMS = load_cases(os.environ.get("HUMANEVAL", "HumanEval.jsonl.gz"))
SANDBOX = docker_sandbox(image=os.environ.get("IMAGE", "python:3.12-slim"), network=False, memory="1g")
