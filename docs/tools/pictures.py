"""Draws the tutorial's pictures anew, from its own blocks."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1]

if __name__ == "__main__":
    text = (DOCS / "tutorial.md").read_text("utf-8")
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)))
    for number, name in zip(plt.get_fignums(), re.findall(r'<img src="(.+?)"', text), strict=True):
        plt.figure(number).savefig(DOCS / name, dpi=120)
