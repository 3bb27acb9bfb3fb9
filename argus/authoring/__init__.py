"""Write target files for users: starters, curl imports and OpenAPI drafts. Nothing is sent."""
