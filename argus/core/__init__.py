"""The vocabulary and machinery that every other package shares."""
