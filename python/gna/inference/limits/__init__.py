"""Confidence regions on a grid: Feldman-Cousins and CLs."""
