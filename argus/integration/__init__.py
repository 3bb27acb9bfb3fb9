"""Test an agent through its own mail and document connectors, and judge from their state."""
