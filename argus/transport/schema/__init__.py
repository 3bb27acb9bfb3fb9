"""The shape of a `transport` object. Rules that span its parts are in `transport.checks`."""
