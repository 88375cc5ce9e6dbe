"""Unbinned samples: their likelihood, their toys and their Asimov data."""
