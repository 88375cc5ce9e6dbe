"""The functions that wire transformations."""
