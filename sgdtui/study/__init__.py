"""Studies: one session run at many points."""

from sgdtui.study.records import MEASURES, Point, Row, Slope, Threshold, Update
from sgdtui.study.results import Study
from sgdtui.study.running import run, stream

__all__ = ["MEASURES", "Point", "Row", "Slope", "Study", "Threshold", "Update", "run", "stream"]
