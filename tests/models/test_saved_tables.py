"""Each application's readers, on tables as people and spreadsheets save them."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import gna
from gna.models import sar, stt, tpc
from gna.models.juno import tables as juno
from gna.models.sar.pulse_tables import read_gain

CORNERS = list(product((-80, 80), (-80, 80), (-160, 160)))
# A reader that gives the table's last column, with the header and the rows. Events are unsorted.
READERS = {
    "columns": (
        lambda path: gna.load_columns(path, ["e", "flux"])[1].data,
        "e,flux",
        [(2, 0.5), (3, 0.25)],
    ),
    "JUNO": (lambda path: juno.flux_ratio(path).ratio.data, "e_nu,ratio", [(2, 0.75), (9, 1.25)]),
    "hits": (
        lambda path: stt.read_hits(path).hits["radius"][::-1],
        "event,tube,radius",
        [(90, 1, 0.25), (4, 2, 0.125)],
    ),
    "tubes": (
        lambda path: stt.read_geometry(path).centre[:, 2],
        "id,layer,length,x,y,z",
        [(1, 0, 150, 20, 0, 0.5), (2, 0, 150, 20, 1, 1.5)],
    ),
    "calibration": (
        lambda path: stt.read_calibration(path).radius,
        "time,radius",
        [(0, 0.125), (200, 0.5)],
    ),
    "clusters": (
        lambda path: tpc.read_clusters(path)[0]["z"][::-1],
        "event,sector,row,y,z",
        [(90, 0, 3, 1, 20.5), (4, 1, 4, 2, 30.25)],
    ),
    "steps": (
        lambda path: tpc.read_steps(path)["energy"][::-1],
        "event,track,x0,y0,z0,x1,y1,z1,energy",
        [(90, 0, 50, 0, 9, 51, 0, 9, 250.5), (4, 0, 60, 0, 9, 61, 0, 9, 300.25)],
    ),
    "distortion": (
        lambda path: tpc.read_distortion(path).displacement[..., 2].ravel(),
        "x,y,z,dx,dy,dz",
        [(*corner, 0, 0, k / 8) for k, corner in enumerate(CORNERS)],
    ),
    "field": (
        lambda path: tpc.read_field(path, degree=1)(CORNERS)[:, 2],
        "x,y,z,bx,by,bz",
        [(*corner, 0, 0, 0.5 + corner[2] / 1600) for corner in CORNERS],
    ),
    "track": (lambda path: sar.read_track(path)[:, 2], "x,y,z", [(0, 0, 300.5), (1, 0, 301.25)]),
    "gain": (read_gain, "gain", [(0.5,), (1.25,)]),
}
HABITS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "capitals": str.upper,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "a title": lambda text: "Exported on Monday\n\n" + text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_table_reads_the_same_however_it_was_saved(reader, in_empty_folder):
    read, header, rows = READERS[reader]
    text = "".join(f"{line}\n" for line in (header, *(",".join(map(str, row)) for row in rows)))
    for habit, resave in HABITS.items():
        Path("table.csv").write_bytes(resave(text).encode())
        if reader == "gain" and "decimal" in habit:  # With one column, they could be separators.
            with pytest.raises(gna.DataError, match="one row or column"):
                read("table.csv")
            continue
        np.testing.assert_allclose(read("table.csv"), np.array(rows)[:, -1], 1e-12, err_msg=habit)
