"""What a `transport` object may say."""
