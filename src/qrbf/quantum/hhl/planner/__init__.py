"""The search for HHL's oracle, clock and swap count."""
