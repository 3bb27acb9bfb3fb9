"""The run folder: its journal, what it adds up to, and the exit code that follows."""
