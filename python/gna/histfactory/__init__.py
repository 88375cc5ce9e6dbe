"""HistFactory likelihoods, from the JSON workspaces of pyhf."""
