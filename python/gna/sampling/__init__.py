"""Drawing from a model's posterior."""
