Deployment = load_defenses = None
