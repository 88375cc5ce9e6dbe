"""What the straw finder and the TPC share: their results, truth, quality, files and displays."""
