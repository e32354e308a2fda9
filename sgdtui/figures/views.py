"""The table of views, and what each needs from the solvers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sgdtui.figures import fit, landscape, laws, motion, paths, plane
from sgdtui.figures.figure import Figure, Span, Viewport
from sgdtui.result import Result
from sgdtui.session import Session
from sgdtui.solvers.table import METHODS


class Plot(NamedTuple):
    name: str
    draw: Callable[[Result, Viewport], Figure]  # may raise NothingToDraw
    across: str = "x"  # what its horizontal axis measures; plots that agree share a zoom
    method: str = ""  # it is offered only while a solver of this method is on
    fewest: int = 1  # and only with so many variables
    most: float = math.inf


@dataclass(frozen=True)
class View:
    name: str
    help: str
    plots: tuple[Plot, ...]
    needs: str = ""  # a solver setting that makes its data, in the Solution field of that name
    amount: int = 0
    refines: bool = False  # whether zooming in asks for finer cells
    stops: Callable[[Result], int] | None = None  # how many frames, runs or solvers to go through


_WEIGHTS = Plot("weights", fit.weights, "index", fewest=3)

VIEWS = (
    View(
        "Density",
        "Each law's density. Atoms are stems, as tall as their mass. m splits a process by loss.",
        (Plot("density", laws.density), Plot("by loss", laws.by_loss, method="process-grid")),
        refines=True,
    ),
    View("CDF", "Each law's distribution function.", (Plot("CDF", laws.cdf),), refines=True),
    View(
        "Error",
        "Each solver less the reference, which is the first solver with a law.",
        (Plot("CDF", laws.cdf_error), Plot("density", laws.density_error)),
    ),
    View(
        "Loss",
        "The losses and their mean F; the noise D with its roots; the drift U; the potential V.",
        (
            Plot("losses", landscape.losses),
            Plot("noise", landscape.noise, most=1),
            Plot("drift", landscape.drift, most=1),
            Plot("potential", landscape.potential, most=1),
        ),
    ),
    View(
        "Maps",
        "The step map of each loss, and how far it moves each point.",
        (Plot("maps", landscape.maps), Plot("moves", landscape.moves, most=1)),
    ),
    View(
        "Basins",
        "The chance of ending in each law, from each starting point.",
        (Plot("basins", landscape.basins),),
    ),
    View(
        "Tail",
        "The mass beyond each distance from the median, log-log, with the predicted slope.",
        (Plot("tail", laws.tail, "distance"),),
    ),
    View(
        "Time",
        "The laws on the way from the start; their distance to the limit; the free energy.",
        (
            Plot("laws", motion.laws),
            Plot("distance", motion.distance, "frames"),
            Plot("free energy", motion.free_energy, "frames"),
        ),
        needs="frames",
        amount=60,
        stops=motion.frame_count,
    ),
    View(
        "Paths",
        "Single runs, with their time averages; a process with its active loss, beside the flow.",
        (Plot("paths", paths.paths, "steps"),),
        needs="paths",
        amount=5,
        stops=lambda result: len(paths.stops(result)),
    ),
    PLANE := View(
        "Plane",
        "The joint law of the variables picked with x and y. ( and ) go through the solvers.",
        (Plot("plane", plane.plane), _WEIGHTS),
        stops=lambda result: len(plane.solvers(result)),
    ),
    FIT := View(
        "Fit",
        "The data, with the median and the 5–95% band of the predictions under each law.",
        (Plot("fit", fit.fit, "input"), _WEIGHTS),
    ),
)

# Its diagrams are drawn from a study and not from a result: see `diagrams`.
STUDY = View("Study", "The laws and their figures as one or two keys vary.", ())
TABS = (*VIEWS, STUDY)


def opening(session: Session) -> View:
    """The view that says most about a session."""
    if session.study:
        return STUDY
    model, dimension = session.problem.spec.fit, session.problem.dimension
    if model and (len(model.inputs) == 1 or dimension > 2):
        return FIT
    return PLANE if dimension > 1 else VIEWS[0]


def extras(session: Session, view: View, zoom: Span | None, variable: int = 0) -> dict[str, Any]:
    """The edits that make a session's solvers give what a view shows."""
    wanted: dict[str, Any] = {view.needs: view.amount}
    if view.needs and variable:
        wanted["follow"] = variable
    if view.refines and zoom and session.problem.dimension == 1:
        wanted["focus"] = list(zoom)
    return {
        f"solvers.{label}.{setting}": value
        for label, solver in session.solvers.items()
        for setting, value in wanted.items()
        if setting in METHODS[solver.settings.method].settings
        and not getattr(solver.settings, setting)
    }


def solver_styles(session: Session) -> dict[str, int]:
    """A solver keeps its colour while others are turned off."""
    return {label: index for index, label in enumerate(session.solvers)}
