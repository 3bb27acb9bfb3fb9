"""What replies and events mean. No I/O."""
