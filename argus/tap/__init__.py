"""Stand between an agent and its model, to learn its tools, see its calls and withhold them."""
