"""Every view and diagram that applies, as picture files. Needs the `plot` extra."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sgdtui import pipeline
from sgdtui.export.paper import save
from sgdtui.figures import motion, plane
from sgdtui.figures.boundaries import boundaries
from sgdtui.figures.diagrams import DIAGRAMS, GALLERY, Scene, offered
from sgdtui.figures.figure import Figure, NothingToDraw, Viewport
from sgdtui.figures.gallery import exhibit, spread_out
from sgdtui.figures.lattice import Lattice
from sgdtui.figures.quantities import Quantity, quantities
from sgdtui.figures.views import FIT, VIEWS, extras, solver_styles
from sgdtui.result import Result
from sgdtui.session import Session
from sgdtui.study import MEASURES, Study
from sgdtui.study.point import Recipe, solve
from sgdtui.study.sketch import cells_for

_PORT = Viewport(pixels=700, rows=500)
_SMALL = Viewport(pixels=250)
_MOMENTS = (0.05, 0.15, 0.25, 0.4, 0.6, 1.0)
_PICTURED = ("regime", "variance", "tail_index", "gap", "bias", "observables", *MEASURES)
_FINE_CELLS = 1024
_MOST_PANELS = 9

Picture = tuple[str, Callable[[], list[Figure]]]  # a file's stem, and what it shows


def write_pictures(
    session: Session, result: Result | Study, folder: Path, formats: Sequence[str]
) -> None:
    """A study also gets the views of its session as typed, which the app shows beside it."""
    pictures = [*_diagrams(result)] if isinstance(result, Study) else []
    pictures += _views(session.at({}), None if isinstance(result, Study) else result)
    for name, draw in pictures:
        with suppress(NothingToDraw):
            save(draw(), [folder / f"{name}.{suffix}" for suffix in formats])


def _views(session: Session, result: Result | None) -> Iterator[Picture]:
    """Frames and runs come from a second solve, so that the other views show what was exported."""
    wanted = {key: value for view in VIEWS for key, value in extras(session, view, None).items()}
    moving = pipeline.run(session.edit(wanted)) if wanted or result is None else result
    port, small = (replace(each, styles=solver_styles(session)) for each in (_PORT, _SMALL))
    for view in VIEWS:
        shown = moving if view.needs else result or moving
        for place, plot in enumerate(view.plots):
            name = view.name.lower() + f"-{plot.name.lower().replace(' ', '-')}" * bool(place)
            name = plot.name if plot.fewest > 1 else name
            if plot.fewest > session.problem.dimension or (view is FIT and place):
                continue  # the Plane view has the weights too
            if plot.draw is motion.laws:
                yield name, partial(_film, shown, small)
            elif plot.draw is plane.plane:
                yield from _planes(shown, port)
            elif view.refines and not place and session.problem.dimension > 1:
                yield name, partial(_marginals, plot.draw, shown, small)
            else:
                yield name, partial(_one, plot.draw, shown, port)


def _one(draw: Callable[..., Figure], source: Result | Scene, port: Viewport) -> list[Figure]:
    return [draw(source, port)]


def _marginals(
    draw: Callable[[Result, Viewport], Figure], result: Result, port: Viewport
) -> list[Figure]:
    """Of every variable or, of many, of some spread over them."""
    count = result.theory.problem.dimension
    chosen = np.linspace(0, count - 1, min(count, _MOST_PANELS)).round().astype(int).tolist()
    return [draw(result, replace(port, variable=variable)) for variable in chosen]


def _planes(result: Result, port: Viewport) -> Iterator[Picture]:
    """The first two variables, under each solver."""
    solvers = plane.solvers(result) if result.theory.problem.dimension > 1 else []
    for place, solver in enumerate(solvers):
        own = replace(port, moment=place / max(len(solvers) - 1, 1))
        yield f"plane-{solver}", partial(_one, plane.plane, result, own)


def _film(result: Result, port: Viewport) -> list[Figure]:
    figures = [motion.laws(result, replace(port, moment=moment)) for moment in _MOMENTS]
    return list({figure.title: figure for figure in figures}.values())


def _diagrams(study: Study) -> Iterator[Picture]:
    lattice, known = Lattice.of(study.plan), list(quantities(study.session))
    scene = Scene(study, lattice, known[0], boundaries(study.session))
    for name in offered(study, lattice):
        if name == GALLERY:
            points = study.picked or spread_out(study, lattice, 6)
            yield f"study-{name}", partial(_gallery, study, points)
            continue
        if name in ("bifurcation", "wells"):
            yield f"study-{name}", partial(_one, DIAGRAMS[name], scene, _PORT)
            continue
        for each in filter(partial(_suits, name, scene), known):
            stem = f"observable-{each.place}" if each.column == "observables" else each.column
            stem += f"-{each.solver}" * (name == "phase" and each.column in MEASURES)
            draw = partial(_one, DIAGRAMS[name], replace(scene, quantity=each), _PORT)
            yield f"study-{name}-{stem.replace('_', '-')}", draw


def _suits(diagram: str, scene: Scene, quantity: Quantity) -> bool:
    """Only a phase diagram shows one solver at a time; of the later ones, just their distances."""
    is_distance, is_first = quantity.column in MEASURES, quantity.solver == scene.quantity.solver
    if quantity.column not in _PICTURED:
        return False
    if diagram == "phase":
        values = quantity.values(scene.study, scene.lattice.numbers)
        return (is_first or is_distance) and bool(np.isfinite(values).any())
    return is_first and quantity.column != "regime" and is_distance == (diagram == "convergence")


def _gallery(study: Study, points: Sequence[int]) -> list[Figure]:
    """A large study keeps its laws on few cells, so these few are solved again."""
    if cells_for(study.plan.size) < _FINE_CELLS:
        recipe = replace(Recipe.of(study.session), cells=cells_for(1))
        again = {n: solve(recipe, (n, study.plan.changes(n)), threads=1) for n in points}
        study = replace(study, points=again)
    return [exhibit(study, point, _SMALL) for point in points]
