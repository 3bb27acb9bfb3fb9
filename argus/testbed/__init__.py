"""Local services that an agent under test can reach, and that record what it does."""
