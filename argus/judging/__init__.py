"""Turn evidence into verdicts."""
