"""The shipped damage detector: its generated training photos, and its rebuilding."""
