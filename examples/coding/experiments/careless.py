from niceeval import define_experiment
from niceeval.sandbox import local_sandbox

experiment = define_experiment(agent="careless", sandbox=local_sandbox())
