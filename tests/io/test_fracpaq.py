import pytest
from pytest import approx

import fracjax as fj


def read(tmp_path, text, boundary="bounding_box"):
    (path := tmp_path / "traces.txt").write_text(text)
    return fj.read_network(path, boundary)


@pytest.mark.parametrize(
    "text",
    [
        "0\t0\t3.0\t4\t\r\n 1\t 0\t1\t1.5\t2\t1.5\r\n",
        "0,0,3,4,,\n\n1,0,1,1.5,2,1.5\n",
        "Outcrop 7\nx1;y1;x2;y2;x3;y3\n0;0;3,0;4;;\n1;0;1;1,5;2;1,5\n",
        "0, 0, 3, 4\n1, 0, 1, 1.5, 2, 1.5\n",
    ],
)
def test_traces_are_read_as_users_save_them(tmp_path, text):
    assert read(tmp_path, text).traces["length"].tolist() == approx([5, 2.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 3 4\n1 0 1\n", "row 2 has 3 numbers"),
        ("0 0 3 4\n1 0 l 2\n", "row 2 has 'l'"),
        ("x1,x2,y1,y2\n0,3,0,4\n", "names the columns"),
        ("NaN 1 5 5\n0 0 3 4\n", "row 1 has 'NaN'"),
        ("", "no row of coordinates"),
    ],
)
def test_bad_rows_are_named(tmp_path, text, message):
    with pytest.raises(fj.InputError, match=message):
        read(tmp_path, text)


def test_a_map_without_a_boundary_needs_an_explicit_choice(tmp_path):
    text = "0 0 4 0.1\n0 4 1 1\n"
    with pytest.raises(fj.InputError, match="convex_hull"):
        read(tmp_path, text, None)
    network = read(tmp_path, text, "Convex hull")
    assert network.boundary.area == approx(8)
    assert network.traces.censored_ends.tolist() == [2, 1]
    assert "convex hull" in str(network)


@pytest.mark.parametrize(("name", "rows"), [("102", 471), ("Souter_All", 2792)])
def test_every_row_of_fracpaqs_own_maps_is_accounted_for(data, name, rows):
    network = fj.read_network(data / f"fracpaq/{name}.txt", "bounding_box")
    assert {*network.traces.source_row, *network.audit.source_row.dropna()} == set(range(rows))
