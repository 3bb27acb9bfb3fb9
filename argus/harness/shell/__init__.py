"""Read, judge, confine and run shell commands."""
