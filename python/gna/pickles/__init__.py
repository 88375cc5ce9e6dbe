"""Graphs, models and results as pickles that later releases open."""
