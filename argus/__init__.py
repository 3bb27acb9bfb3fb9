"""Argus: a security tester for AI agents, and a coding agent."""

__version__ = "0.1.0"
