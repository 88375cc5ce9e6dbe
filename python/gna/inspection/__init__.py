"""Looking at a graph: drawings, plots, timings and placement."""
