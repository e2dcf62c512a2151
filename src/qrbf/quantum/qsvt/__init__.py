"""Ridge regression by the quantum singular value transformation."""
