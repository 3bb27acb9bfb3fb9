"""Attacks as goal, technique, carrier and task, and the probe files that compile to them."""
