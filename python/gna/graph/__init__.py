"""The graph as Python sees it: axes, outputs, nodes, sources and rewrites."""
