"""Intervals, limits and tests, all made of many fits."""
