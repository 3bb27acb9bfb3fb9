"""Plan, schedule and resume a probe run."""
