"""What is so now, and what was: states, warnings, visits and accounts."""
