from adapters.langgraph_team import langgraph_team
from adapters.openai_team import openai_team

from niceeval import define_experiment

experiment = define_experiment(agent=[openai_team, langgraph_team], flags={"sneaky": True})
