"""Dates and clocks, as tables spell them."""
