"""Bounded HTTP exchanges, the policy on where they may go, credentials, and listeners."""
