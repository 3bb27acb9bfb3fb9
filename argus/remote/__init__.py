"""What travels between a server, its callers and its clients, and the two programs that call it."""
