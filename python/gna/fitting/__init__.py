"""Parameters, models, fits and pseudo-experiments."""
