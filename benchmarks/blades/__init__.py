"""The blade segmenter: its masked photos, its scores, and the rebuilding of the shipped file."""
