"""How a study is looked at: the diagram, what colours it, the cursor and the picked points."""

from functools import lru_cache

from sgdtui.figures.diagrams import DIAGRAMS, Scene, offered
from sgdtui.figures.figure import Figure, Series, Viewport
from sgdtui.figures.lattice import Lattice
from sgdtui.figures.quantities import Quantity, quantities
from sgdtui.session import Plan
from sgdtui.study import Study


class Explorer:
    def __init__(self) -> None:
        self.chosen = ""  # the diagram; by default, the first that is offered
        self.quantity: Quantity | None = None
        self.cursor = 0
        self.picked: list[int] = []
        self.logs: set[str] = set()  # the diagrams whose scale has been swapped
        self._plan: Plan | None = None
        self._scene: Scene | None = None
        # The cursor moves over a diagram that is drawn once.
        self.figure = lru_cache(maxsize=3)(_figure)

    def scene(self, study: Study, boundaries: tuple[Series, ...]) -> Scene:
        """The cursor and the picks last as long as the points stay the same."""
        last = self._scene
        wanted = study, boundaries, self.quantity
        if last and (last.study, last.boundaries, last.quantity) == wanted:
            return last
        lattice = last.lattice if last and study.plan is self._plan else Lattice.of(study.plan)
        if last is None or _outline(last.lattice) != _outline(lattice):
            self.cursor, self.picked = lattice.nearest(0.25, 0.25), []
            self.chosen = "" if last else self.chosen  # at first, the one that was saved
        known = list(quantities(study.session))
        self.quantity = self.quantity if self.quantity in known else known[0]
        assert self.quantity is not None
        self._plan, self._scene = study.plan, Scene(study, lattice, self.quantity, boundaries)
        return self._scene

    def diagram(self, scene: Scene) -> str:
        names = offered(scene.study, scene.lattice)
        return self.chosen if self.chosen in names else names[0]


def _figure(scene: Scene, name: str, pixels: int, rows: int, log: bool) -> Figure:
    return DIAGRAMS[name](scene, Viewport(pixels, log=log, rows=rows))


def _outline(lattice: Lattice) -> tuple[object, ...]:
    return lattice.numbers.tobytes(), [(x.key, x.values.tobytes()) for x in lattice.sides]
