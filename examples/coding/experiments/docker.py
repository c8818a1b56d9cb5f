import os

from niceeval import define_experiment
from niceeval_docker import docker_sandbox

sandbox = docker_sandbox(image=os.environ.get("IMAGE", "python:3.12-slim"), network=False)
experiment = define_experiment(agent="careful", sandbox=sandbox)
