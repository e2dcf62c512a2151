"""Typing, threads, memory, progress, formatting and atomic files."""
