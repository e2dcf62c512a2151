"""The HHL algorithm of Theorems 1, 2 and 3."""
