"""The entry oracle (3.4), from estimated distances."""
