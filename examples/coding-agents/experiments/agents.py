from niceeval import define_experiment
from niceeval_coding_agents import claude_code, codex
from niceeval_docker import docker_sandbox

experiment = define_experiment(
    agent=[claude_code(model="claude-sonnet-4-6"), codex(model="gpt-5.5")],
    # It has npm for the agents and python3 for the evals.
    sandbox=docker_sandbox(image="node:22-bookworm"),
    runs=3,
    timeout=600,
)
