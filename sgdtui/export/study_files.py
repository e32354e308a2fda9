"""study.csv and study.npz, written a point at a time so that memory does not grow with them."""

import csv
import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from sgdtui.atomic import replacing
from sgdtui.session import Session
from sgdtui.study import Point
from sgdtui.study.columns import header, lines

CSV, NPZ = "study.csv", "study.npz"

_ARRAYS = {"row": "<i4", "left": "<f8", "right": "<f8", "mass": "<f8"}


def write_tables(
    session: Session, points: Iterable[Point], wells: int, folder: Path, with_laws: bool
) -> None:
    with ExitStack() as stack:
        text = io.TextIOWrapper(stack.enter_context(replacing(folder / CSV)), "utf-8", newline="")
        stack.callback(text.detach)
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header(session, wells))
        spools = {name: stack.enter_context(tempfile.TemporaryFile(dir=folder)) for name in _ARRAYS}
        first_row = 0
        for point in points:
            # NaN is the one value that differs from itself.
            writer.writerows([x if x == x else "" for x in r] for r in lines(session, point, wells))
            for row, law in enumerate(point.marginals if with_laws else (), first_row):
                if law is not None:
                    shown = (law.widths > 0) | (law.mass > 0)
                    columns = np.full(len(shown), row), law.left, law.right, law.mass
                    for (name, kind), column in zip(_ARRAYS.items(), columns, strict=True):
                        spools[name].write(column[shown].astype(kind).tobytes())
            first_row += len(point.rows)
        if with_laws:
            _write_npz(folder / NPZ, spools)


def _write_npz(file: Path, spools: dict[str, io.BufferedRandom]) -> None:
    with replacing(file) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, spool in spools.items():
            kind = _ARRAYS[name]
            shape = (spool.tell() // np.dtype(kind).itemsize,)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                layout = {"descr": kind, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(entry, layout)
                spool.seek(0)
                shutil.copyfileobj(spool, entry)
            spool.close()
