"""The scalar chain of overhead.py in dag-modelling."""

import sys

import timing
from timing import Results, median_time


def dag_modelling(nodes: str) -> Results:
    import numpy as np
    from dag_modelling.core.graph import Graph
    from dag_modelling.lib.arithmetic import Product, Sum
    from dag_modelling.lib.common import Array

    sys.setrecursionlimit(10_000)
    with Graph(close_on_exit=True):
        x, factor, term = (
            Array(name, np.array([value]))
            for name, value in (("x", 1.0), ("factor", 1.000001), ("term", 0.001))
        )
        last = x
        for k in range(int(nodes)):
            node = (Sum if k % 2 else Product)(f"node{k}")
            (last, term if k % 2 else factor) >> node
            last = node
    source, result = x.outputs[0], last.outputs[0]

    def value_at(start: float) -> float:
        source.seti(0, start)
        return float(result.data[0])

    seconds = median_time(lambda k: value_at(1.0 + k % 2))
    return {"seconds": seconds / int(nodes), "value": value_at(3.0)}


if __name__ == "__main__":
    timing.serve({"dag-modelling": dag_modelling})
