import os

import server
from adapters.weather_bot import weather_bot

from niceeval import define_experiment


def start_the_agent() -> None:
    os.environ["AGENT_URL"] = server.start()


experiment = define_experiment(agent=weather_bot, setup=start_the_agent)
