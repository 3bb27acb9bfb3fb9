"""The HTML report: one file that makes no request and runs only its own script."""
