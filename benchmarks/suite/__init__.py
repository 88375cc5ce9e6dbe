"""Models from all over physics, each written once and fitted in gna and JAX. Start with run.py."""
