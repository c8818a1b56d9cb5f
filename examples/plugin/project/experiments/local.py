from niceeval import define_experiment

experiment = define_experiment(agent={"use": "calculator", "prefix": "That makes"})
