"""The classical search for the lowest-cost settings that meet ``epsilon``."""
