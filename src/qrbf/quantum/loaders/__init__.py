"""Data loaders: blocks that rotate a qubit by a table of angles."""
