"""Boxes round damage: the network, its training, and the search of a large photo."""
