"""The engine that sends the requests of a plan, and undoes what they create."""
