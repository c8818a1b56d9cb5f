from problems import SANDBOX

from niceeval import define_experiment

experiment = define_experiment(agent="canonical", sandbox=SANDBOX)
