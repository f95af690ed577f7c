"""Icing in winter weather, on whole frames, from renderers that share no code with windml."""
