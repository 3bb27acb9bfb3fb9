"""One module a target kind, named as in a file's `kind`.

Each has `Spec`, a subclass of `TargetSpec`, and `build(spec, site) -> BaseTarget`.
"""
