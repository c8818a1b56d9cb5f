from adapters.openai_team import openai_team

from niceeval import define_experiment

experiment = define_experiment(agent=openai_team)
