"""The network that marks ice on whole frames, and the scenes from which it learns."""
