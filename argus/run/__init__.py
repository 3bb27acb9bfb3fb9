"""Plan a run of attacks, carry it out, and resume or replay it."""
