"""Neutrinos on their way through matter, and averages of their oscillations."""
