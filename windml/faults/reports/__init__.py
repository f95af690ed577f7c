"""The fleet report, and the folders of results."""
