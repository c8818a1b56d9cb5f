import os

from adapters.desk import coder

from niceeval import define_experiment

judge = {"model": "openai/scripted", "base_url": os.environ.get("JUDGE_URL")}
experiment = define_experiment(agent=coder, sandbox="local", judge=judge, evals=["total"])
