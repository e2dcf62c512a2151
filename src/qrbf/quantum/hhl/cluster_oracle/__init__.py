"""Theorem 2's oracle (3.7) to (3.10), which reads the centres out of the state chi."""
