"""Runs of many toys, and the files from which they resume."""
