"""Public names."""

__all__: list[str] = []
