"""The coherent-state encoding of section 2.1."""
