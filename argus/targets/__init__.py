"""Load a target file into something that a run can talk to."""
