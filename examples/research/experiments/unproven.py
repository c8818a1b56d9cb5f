from adapters.langgraph_team import langgraph_team

from niceeval import define_experiment
from niceeval.adapter import define_agent

# The same events, without the promise that each one names its agent.
experiment = define_experiment(
    agent=define_agent(langgraph_team.send, name="unproven", tool_observability=True)
)
