"""The histograms of hist, boost-histogram and uproot, which share the protocol of UHI."""

from collections import Counter
from typing import Any

from gna.graph.axes import Axis


def is_histogram(values: Any) -> bool:
    return hasattr(values, "variances") and hasattr(values, "axes") and hasattr(values, "kind")


def histogram_axes(histogram: Any) -> list[Axis]:
    """Without the bins for underflow and overflow. Axes without a name are "x", "y" and "z"."""
    names = [*"xyz", *(f"axis {k}" for k in range(3, len(histogram.axes)))]
    return [
        (_root_axis if hasattr(axis, "member") else _boost_axis)(name, axis)
        for name, axis in zip(names, histogram.axes, strict=False)
    ]


def _boost_axis(default: str, given: Any) -> Axis:
    name, label = getattr(given, "name", ""), str(getattr(given, "label", ""))
    entries = {"labels": list(given)} if given.traits.discrete else {"edges": given.edges}
    return Axis(name or default, **entries, label="" if label == name else label)


def _root_axis(name: str, stored: Any) -> Axis:
    """With labels if it has any, and with edges unless the labels tell all bins apart."""
    edges, listed = stored.edges(), stored.member("fLabels", none_if_missing=True) or ()
    # ROOT lists labels in the order in which they were set, each with its bin as its ID.
    bins = [label.member("@fUniqueID", none_if_missing=True) for label in listed]
    if not any(bins):
        bins = list(range(1, len(bins) + 1))
    by_bin = dict(zip(bins, map(str, listed), strict=True))
    labels = [by_bin.get(k, "") for k in range(1, len(edges))]
    title = str(stored.member("fTitle", none_if_missing=True) or "")
    if not any(labels):
        return Axis(name, edges=edges, label=title)
    counts = Counter(labels)
    distinct = [
        label if label and counts[label] == 1 else f"{label} (bin {k})".lstrip()
        for k, label in enumerate(labels, start=1)
    ]
    return Axis(name, labels=distinct, edges=None if all(labels) else edges, label=title)
