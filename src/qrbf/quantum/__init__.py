"""The quantum algorithms: their shared interfaces, then one package an algorithm."""
