from adapters.langgraph_team import langgraph_team

from niceeval import define_experiment

experiment = define_experiment(agent=langgraph_team)
