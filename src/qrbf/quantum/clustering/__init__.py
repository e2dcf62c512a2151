"""Quantum k-means: the adiabatic algorithm of section 3.1, and q-means (Remark 1)."""
