"""The declarative language for HTTP targets, and the one engine that runs it."""
