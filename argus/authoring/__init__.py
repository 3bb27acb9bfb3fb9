"""Write target files for users: starters, curl imports and OpenAPI drafts. No agent is run."""
