import numpy as np
import pytest
from support import session

import sgdtui
from sgdtui.figures.figure import Axis, Figure, Heat, Series

pytest.importorskip("matplotlib")
from matplotlib.image import imread

from sgdtui.export import paper, pictures


def test_every_view_that_applies_is_drawn(monkeypatch, tmp_path):
    drawn = {}
    monkeypatch.setattr(pictures, "save", lambda x, files: drawn.update({files[0].name: x}))
    heavy = session(["3*x^2/2 + x", "-x^2/2 - x"], 0.1, {"ulam": {}, "particles": {"count": 500}})
    pictures.write_pictures(heavy, sgdtui.run(heavy), tmp_path, ["pdf"])
    views = ("density", "cdf", "error", "loss", "maps", "tail", "time", "time-distance", "paths")
    assert {f"{name}.pdf" for name in views} <= drawn.keys()
    assert "basins.pdf" not in drawn
    assert len(drawn["time.pdf"]) == 6


def test_several_weights_get_planes_a_fit_and_every_marginal(monkeypatch, tmp_path):
    drawn = {}
    monkeypatch.setattr(pictures, "save", lambda x, files: drawn.update({files[0].stem: x}))
    data = {"s": [-1, 0, 1, 2], "t": [0, 2, 1, 4]}
    problem = {"data": data, "features": ["1", "s", "s^2"], "target": "t"}
    solvers = {"gaussian": {}, "gd": {}}
    fitted = sgdtui.load({"problem": problem, "parameters": {"eta": 0.01}, "solvers": solvers})
    pictures.write_pictures(fitted, sgdtui.run(fitted), tmp_path, ["png"])
    assert {"fit", "weights", "plane-gaussian", "plane-gd", "loss"} <= drawn.keys()
    assert [each.x.label for each in drawn["density"]] == ["w0", "w1", "w2"]
    assert drawn["plane-gaussian"][0].title == "gaussian"
    paper.save(drawn["fit"] + drawn["weights"] + drawn["plane-gaussian"], [tmp_path / "a.pdf"])


def test_a_heat_map_is_the_right_way_up_and_text_stays_text(tmp_path):
    text, edges = r"_$\nonsense{$ 中", np.array([0.0, 1.0, 2.0])
    heat = Heat(edges, edges, np.array([[0.0, 0.0], [1.0, 1.0]]), Axis(text, 0, 1))
    series = (Series(text, edges, 0 * edges, 1),)
    figure = Figure(Axis(text, 0, 2), Axis(text, 0, 2), series, note=text, heat=heat, title=text)
    paper.save([figure], [tmp_path / "a.png", tmp_path / "a.pdf"])
    image = imread(tmp_path / "a.png")
    height, width, _ = image.shape
    upper, lower = (image[int(height * share), width // 2, :3] * 255 for share in (0.3, 0.7))
    assert [bytes(x.round().astype(np.uint8)).hex() for x in (upper, lower)] == ["fde725", "440154"]
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
