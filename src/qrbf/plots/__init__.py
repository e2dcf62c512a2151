"""The commands' plots. Each module has one, which returns a matplotlib Figure."""
