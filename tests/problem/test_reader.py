"""Tables as people have them."""

import random
from contextlib import suppress

import numpy as np
import pytest

import sgdtui
from sgdtui.errors import InputError

T, Y = [0.5, 1.25, -2.0], [1234.5, 3.0, 0.125]


@pytest.fixture
def read(tmp_path):
    def columns(content, **keys):
        file = tmp_path / "table.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        problem = {"data": file, "model": "w*time_s", "target": "y"} | keys
        fit = sgdtui.load({"problem": problem, "parameters": {"eta": 0.1}}).problem.spec.fit
        return [values.tolist() for values in fit.columns({}).values()]

    return columns


PLAIN = "time_s,y\n0.5,1234.5\n1.25,3\n-2,0.125\n"
FORMS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'time_s,y\n"0,5","1234,5"\n"1,25",3\n-2,"0,125"\n',
    "thousands": 'time_s,y\n0.5,"1,234.5"\n1.25,3\n-2,0.125\n',
    "continental thousands": "time_s;y\n0,5;1.234,5\n1,25;3\n−2;0,125\n",
    "spaced thousands": "time_s;y\n0,5;1\u202f234,5\n1,25;3\n-2;1,25E-1\n",
    "byte-order mark": b"\xef\xbb\xbf" + PLAIN.encode(),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "windows": "Größe,time_s,y\r\né,0.5,1234.5\r\nü,1.25,3\r\nx,-2,0.125".encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "title": f"Run 3, spring\n\nsamples,3,of,9\n{PLAIN}".replace("samples,3,of,9", "by us"),
    "padded title": f"Results,\n,\n{PLAIN}",
    "blank rows": "\ntime_s,y\n\n0.5,1234.5\n,\n  \n1.25,3\n-2,0.125\n\n\n",
    "spaces and case": " Time (s) , Y \n 0.5 , 1234.5\n+1.25, 3\n-2 ,.125\n",
    "comment header": f"# {PLAIN}",
    "index": ",time_s,y\n0,0.5,1234.5\n1,1.25,3\n2,-2,0.125\n",
    "trailing commas": "time_s,y\n0.5,1234.5,\n1.25,3,\n-2,0.125,\n",
    "text": 'a,time_s,y,b\n"x, ""y""",0.5,1234.5,\n"two\nlines",1.25,3,NA\nu;v,-2,0.125,1\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_numbers(read, form):
    assert read(FORMS[form]) == [T, Y]


def test_numbers_keep_every_bit(read):
    values = np.random.default_rng(0).normal(size=(2, 500)) * 10.0 ** np.arange(-125, 125, 0.5)
    rows = "".join(f"{t!r};{y!r}\n" for t, y in values.T.tolist())
    assert read(f"time_s;y\n{rows}".replace(".", ",")) == values.tolist()


FAULTS = {
    "time_s,y\n1,2\n\n3,\n": r"line 4 \(row 2\), column 'y': the value is missing",
    "time_s,y\nNA,NA\n3,4\n": r"line 2 \(row 1\), column 'time_s': 'NA' is not",
    "time_s,y\n1,inf\n3,1e999\n": "'inf' is not a finite number",
    'n,time_s,y\n"a\nb",1,2\nc,x,4\n': r"line 4 \(row 2\), column 'time_s': 'x'",
    "time_s;y\n1;1,234\n2;5\n": r"line 2 .*'1,234' could be 1234 .*problem.decimal.* or 1.234",
    "time_s\ty\n1\t5\n2\t1.234\n": r"line 3 .*'1.234' could be 1.234 .* or 1234",
    'time_s,y\n0.5,"1,234"\n2,5\n': "'1,234' could be",
    "time_s;y\n1;0.5\n2;1,234\n": r"line 3 .*'1,234' could be",
    "time_s;y\n1;0.5\n2;0,5\n3;0.7\n": r"line 3 .*'0,5' does not have the decimal mark",
    "Title\ntime_s,y\n1,2\n3\n4,5\n": "1 value in place of 2 on line 4",
    "time_s,y\n1,2\n3,4,5\n4,5\n": "3 values in place of 2 on line 3",
    "time_s,y\n1,5,2,5\n3,5,4,5\n": "separate the columns with semicolons",
    'time_s,y,n\n1,2,"a\n3,4,b\n5,6,c"\n7,8,d\n': "quote .* on line 2",
    'time_s,y,n\n1,2,a\n1,2,"a\n3,4,b\n5,6,c\n': "line 3",
    "n,time_s,y\na,1,2\nb,3,4\nTotal,4,6\n": "summary, 'Total', on line 4",
    "time_s,y\n1,2\ntime_s,y\n3,4\n": r"line 3 \(row 2\)",
    "n,time_s,y\n,s,m\na,1,2\n": r"line 2 \(row 1\), column 'time_s': 's'",
    "time_s,y,y\n1,2,3\n": "could mean columns 2 .* and 3",
    "1,2\n3,4\n": "needs a header above line 1",
    "time_s,y\n": "no rows of numbers",
    "": "no rows of numbers",
    "PK\3\4\0\0\0": "not plain text",
}


@pytest.mark.parametrize("content", FAULTS)
def test_a_fault_is_named_and_never_passed_over(read, content):
    with pytest.raises(InputError, match=FAULTS[content]):
        read(content)


def test_the_file_or_the_session_settles_a_doubtful_number(read):
    assert read("time_s;y\n0,5;1,234\n") == [[0.5], [1.234]]
    assert read("time_s,y\n1,1.234\n") == [[1], [1.234]]
    assert read("time_s;y\n1;1,234\n", decimal=",") == [[1], [1.234]]
    assert read("time_s;y\n1;1,234\n", decimal=".") == [[1], [1234]]


def test_a_single_column(read):
    assert read("Heights\ny\n1,5\n\n2\n2,5\n", model="w") == [[1.5, 2, 2.5]]


def test_a_damaged_table_is_read_or_refused(read):
    rng, accepted = random.Random(0), 0
    pieces = [b"", b'"', b",", b";", b"\t", b"\n", b"\r", b"\xff", b"\0", b"e9", b"-", b"\xc2\xa0"]
    for _ in range(200):
        form = rng.choice([*FORMS.values()])
        content = bytearray(form if isinstance(form, bytes) else form.encode())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randrange(3)] = rng.choice(pieces)
        with suppress(InputError):
            assert np.isfinite(read(bytes(content))).all()
            accepted += 1
    assert 10 < accepted < 190
