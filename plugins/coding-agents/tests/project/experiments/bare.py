from rig import SYSTEM_PATH, chosen, container

from niceeval import define_experiment

experiment = define_experiment(agent=chosen(), sandbox=container(path=SYSTEM_PATH))
