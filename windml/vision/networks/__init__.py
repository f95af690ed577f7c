"""From a decoded sample to probabilities, in torch."""
