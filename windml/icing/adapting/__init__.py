"""From a park's clean frames to its model, with a check of it."""
