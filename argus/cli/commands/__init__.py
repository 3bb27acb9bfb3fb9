"""One module a subcommand, each with a `command`.

`--help` imports them all, so each imports the rest of Argus inside its function.
"""
