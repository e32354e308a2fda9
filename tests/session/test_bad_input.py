"""Each kind of bad input gets one message, with the key and the cause."""

import pytest

from sgdtui import InputError, load

NAN, INF = float("nan"), float("inf")

CHANGES = [
    # key that is set, its value, key in the message (None: the same), part of the cause
    ("eta", -0.1, "parameters.eta", "above 0, not -0.1"),
    ("eta", 0, "parameters.eta", "above 0"),
    ("eta", NAN, "parameters.eta", "finite number, not nan"),
    ("eta", "inf", "parameters.eta", "must be finite"),
    ("eta", "9^9^9^9", "parameters.eta", "finite"),
    ("eta", "0,1", "parameters.eta", "decimals with a point"),
    ("eta", True, "parameters.eta", "must be a number"),
    ("eta", [0.1, 0.2], "parameters.eta", "one number"),
    ("eta", None, "parameters.eta", "is missing"),
    ("eta", "eta/2", "parameters.eta", "circle: eta → eta"),
    ("b", 10**400, "parameters.b", "too large"),
    ("b", "x", "parameters.b", "unknown name 'x'"),
    ("etaa", 0.2, None, "did you mean 'eta'?"),
    ("zzz", 0.2, None, "this session has b, eta"),
    ("cells", 100, None, "did you mean 'solvers.ulam.cells'?"),
    ("batch", 2, None, "did you mean 'problem.batch'?"),
    ("Parameters.c", 1, None, "no such parameter"),
    ("x", 1, "parameters.x", "also the name of the unknown"),
    ("exp", 1, "parameters.exp", "built in"),
    ("a b", 1, "parameters.a b", "cannot be used in a formula"),
    ("solvers..cells", 1, None, "is not a key"),
    ("format", 2, None, "upgrade sgdtui"),
    ("format", 2.0, None, "upgrade sgdtui"),
    ("format", "2", None, "must be the number 1"),
    ("title", 5, None, "text in quotes"),
    ("title", "caf\udce9", None, "not UTF-8"),
    ("title", b"bytes", None, "not a bytes"),
    ("study.reference", "ulam", "study", "varies nothing"),
    ("problme.losses", ["x"], "problme", "did you mean 'problem'?"),
    ("problem", None, None, "is missing"),
    ("problem", "x^2", None, "must be a table"),
    ("problem.loses", ["x"], None, "did you mean 'losses'?"),
    ("problem.eta", 0.1, None, "belongs under [parameters]"),
    ("problem.cells", 100, None, "belongs under a solver"),
    ("problem.losses", [], "problem", "at least one formula"),
    ("problem.maps", ["x/2"], "problem", "either losses or maps"),
    ("problem.losses", ["x"] * 10_001, None, "at most 10,000 entries"),
    ("problem.losses.1", "X^2", None, "did you mean 'x'?"),
    ("problem.losses.1", "c*x^2", None, "under [parameters]"),
    ("problem.losses.1", "x^2 + 0*bb", None, "did you mean 'b'?"),
    ("problem.losses.1", "x^2*bb^0", None, "did you mean 'b'?"),
    ("problem.losses.1", "x^2*hermite(0, bb)", None, "did you mean 'b'?"),
    ("eta", "0.1 + 0*bb", "parameters.eta", "did you mean 'b'?"),
    ("observables.a", "0*y", None, "unknown name 'y'"),
    ("problem.losses.1", "e^x", None, "write exp(x)"),
    ("problem.losses.1", "tanhh(x)", None, "did you mean 'tanh'?"),
    ("problem.losses.1", "x^9^9^9^9", None, "infinite or undefined"),
    ("problem.losses.1", "x^2/(b - 1/2)", None, "infinite or undefined"),
    ("problem.losses.1", "(" * 5000 + "x" + ")" * 5000, None, "nested"),
    ("problem.losses.1", True, None, "text in quotes"),
    ("problem.losses.5", "x", None, "has no entry '5'"),
    ("problem.probabilities", [1, 2, 3], None, "3 given for 2 losses"),
    ("problem.probabilities", [0, 0], None, "above 0"),
    ("problem.probabilities", [1, -1], "problem.probabilities.1", "at least 0, not -1"),
    ("problem.probabilities", [NAN, 1], "problem.probabilities.0", "finite"),
    ("problem.variables", ["x", "x"], None, "twice"),
    ("problem.batch", 1.5, None, "whole number, not 1.5"),
    ("problem.domain", [1, 0], None, "low below high"),
    ("problem.domain", 1, None, "[low, high]"),
    ("problem.domain", [0, INF], "problem.domain.1", "finite"),
    ("problem.start", [0, 1], None, "points = [...]"),
    ("problem.start", "left", None, "unknown name 'left'"),
    ("problem.start", {"points": []}, "problem.start.points", "not be empty"),
    ("problem.start", {"unifrom": [0, 1]}, "problem.start.unifrom", "did you mean 'uniform'?"),
    ("observables.a", "y", None, "unknown name 'y'"),
    ("observables.a", "9^9^9^9", None, "finite"),
    ("observables.a", "x*9^9^9^9", None, "infinite or undefined"),
    ("observables.=SUM(A1)", "x", None, "a label is"),
    ("solvers", ["ulam"], None, "must be a table"),
    ("solvers", False, None, "must be a table"),
    ("solvers", {f"u{i}": {"method": "ulam"} for i in range(101)}, None, "at most 100 entries"),
    ("solvers", {"../up": {"method": "ulam"}}, "solvers.../up", "a label is"),
    ("solvers", {"a": {"method": "ulam"}, "A": {"method": "ulam"}}, None, "letter case"),
    ("solvers.ulam", True, None, "must be a table"),
    ("solvers.ullam", {}, None, "did you mean 'ulam'?"),
    ("solvers.eta0.4.method", "ulam", "solvers.eta0", "write [solvers.eta0_4]"),
    ("solvers.study", {"method": "ulam"}, None, "reserved"),
    ("solvers.mine.method", "particle", None, "did you mean 'particles'?"),
    ("solvers.ulam.cell", 100, None, "did you mean 'cells'?"),
    ("solvers.ulam.seed", 1, None, "ulam has no such setting"),
    ("solvers.ulam.eta", 0.2, None, "write parameters = { eta = ... }"),
    ("solvers.ulam.cells", 1e12, None, "must be at most"),
    ("solvers.ulam.cells", "many", None, "unknown name"),
    ("solvers.ulam.tolerance", 2, None, "below 1, not 2"),
    ("solvers.ulam.enabled", "no", None, "true or false"),
    ("solvers.ulam.time", 1e300, None, "steps"),
    ("solvers.ulam", {"steps": 1, "time": 1}, "solvers.ulam.time", "not both"),
    ("solvers.ulam.parameters.eta", -1, None, "above 0"),
    ("solvers.ulam.parameters.etaa", 1, None, "did you mean 'eta'?"),
    ("solvers.particles.count", 0, None, "at least 1"),
    ("solvers.particles.steps", -1, None, "at least 0"),
    ("solvers.formula.density", "exp(-y)", None, "unknown name 'y'"),
]
BASE = {
    "problem": {"losses": ["(1+b)/2*x^2 + x", "(1-b)/2*x^2 - x"]},
    "parameters": {"eta": 0.1, "b": 0.5},
}


def refusal(source, **changes):
    with pytest.raises(InputError) as caught:
        load(source, **changes)
    assert str(caught.value).isprintable()
    return caught.value


@pytest.mark.parametrize(("key", "value", "blamed", "cause"), CHANGES, ids=[c[0] for c in CHANGES])
def test_a_bad_value_is_named_with_its_cause(key, value, blamed, cause):
    error = refusal(BASE, **{key: value})
    assert error.key == (blamed or key)
    assert cause in error.cause


def test_a_circle_is_spelt_out():
    assert refusal(BASE, eta="b/2", b="2*eta").cause.endswith(("b → eta → b", "eta → b → eta"))


def test_a_fault_at_a_solvers_own_parameters_names_that_solver():
    error = refusal(BASE, **{"problem.losses.0": "x^2/b", "solvers.ulam.parameters.b": 0})
    assert error.key == "solvers.ulam.parameters"
    assert "problem.losses.0" in error.cause


HEAD = b'[problem]\nlosses = ["x^2"]\n[parameters]\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + b"eta = 2/3\n", "line 4, column 8) in `eta = 2/3`; text and formulas go in quotes"),
        (HEAD + b"eta = 0,1\n", "decimals with a point"),
        (HEAD + "\xa0eta = 1\n".encode(), "no-break space"),
        (HEAD.replace(b"\n", b"\r"), "line ends"),
        (HEAD + b"eta = .1", "digit on each side"),
        (HEAD + "η = 0.1\n".encode(), '"η" = 0.1'),
        (HEAD + "eta = “2/3”\n".encode(), "straight quotes"),
        (HEAD + b"eta = 1\n[solvers.ulam]\nkeep = True\n", "lower case"),
        (HEAD + b"eta = 1\neta = 2\n", "line 5"),
        (HEAD + b"eta = 1\nETA = 2\n", "parameters.eta: is given twice"),
        (HEAD + b"etta = 1\n", "is 'etta' meant to be it?"),
        (HEAD + b"eta = 2020-01-01\n", "parameters.eta: must be a number"),
        (HEAD + b"eta = " + b"9" * 5000, "too many digits"),
        (HEAD + b"eta = " + b"[" * 5000, "nested too deeply"),
        (HEAD + b"a." * 200_000 + b"b = 1", "nested too deeply"),
        (HEAD + b"eta = 1\nbatch = 4\n", "parameters.batch: no formula uses this; it belongs"),
        (HEAD + b"eta = 1\nprobabilities = [1]\n", "belongs under [problem]"),
        (HEAD + b'eta = 1\n"\\u001b[2J" = 1\n', r"parameters.\x1b[2J"),
        (b"eta = 0.1\n" + HEAD, "eta: unknown key; the step size belongs under [parameters]"),
        (b"format = 2\n[novelty]\n", "upgrade sgdtui"),
        (HEAD.decode().encode("utf-16"), "save it as UTF-8"),
        (b"", "is empty"),
        (b" " * (9 << 20), "at most 8 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_says_what_to_change(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    assert message in str(refusal(tmp_path / "s.toml"))


def test_a_bad_name_for_a_file(tmp_path):
    assert "did you mean 'quadratic'?" in refusal("quadratc").cause
    assert "--list" in refusal(tmp_path / "zzz.toml").cause
    assert "directory" in refusal(tmp_path).cause
    assert "file name" in refusal("a\0b").cause
