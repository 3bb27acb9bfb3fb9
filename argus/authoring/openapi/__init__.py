"""Draft a target from an OpenAPI 3 document, by names and shapes alone."""
