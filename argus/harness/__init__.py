"""The `argus` coding agent: one turn loop, with a policy and a jail around its tools."""
