"""How long a stoppage that has just begun will last, and whether it will come again."""
