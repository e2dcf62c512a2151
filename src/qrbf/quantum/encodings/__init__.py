"""Encodings of the kernel in a circuit, each with its closed form and its blocks."""
