"""A user's samples and their labels."""
