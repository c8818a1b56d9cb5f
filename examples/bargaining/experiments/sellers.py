from niceeval import define_experiment

experiment = define_experiment(agent=["firm", "soft"])
