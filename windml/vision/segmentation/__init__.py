"""Where the blade is: the segmenter, its networks, and the scenes that it learns from."""
