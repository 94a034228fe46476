"""Ways for agents to work together. Each is a plain function over the public Conductor."""
