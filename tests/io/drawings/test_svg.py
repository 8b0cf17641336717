import sys

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import ellipe
from shapely import box

import fracjax as fj

WINDOW = box(-500, -500, 500, 500)
NAMESPACES = (
    'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
    'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape"'
)


@pytest.fixture
def save(tmp_path):
    def save(body, page='width="210mm" height="297mm" viewBox="0 0 210 297"'):
        (tmp_path / "map.svg").write_text(f"<svg {NAMESPACES} {page}>{body}</svg>", "utf-8")
        return tmp_path / "map.svg"

    return save


def layer(name, body, style=""):
    return f'<g inkscape:groupmode="layer" inkscape:label="{name}" style="{style}">{body}</g>'


@pytest.mark.parametrize(
    "shape",
    [
        '<line x1="10" y1="50" x2="40" y2="10"/>',
        '<polyline points="10,50 25,30 40,10"/>',
        '<path d="m10 50 30-40"/>',
        '<path d="M10 50C10 50 40 10 40 10"/>',
        '<g transform="translate(10 50)"><path transform="rotate(-90)scale(10)" d="M0 0 4 3"/></g>',
        '<defs><path id="a" d="M0 0 30-40"/></defs><use xlink:href="#a" x="10" y="50"/>',
        '<symbol id="a" viewBox="0 0 3 4"><path d="M0 4 3 0"/></symbol>'
        '<use href="#a" x="10" y="10" width="30" height="40"/>',
        '<switch><foreignObject requiredExtensions="ai"/><path d="M10 50 40 10"/></switch>',
    ],
)
def test_north_is_up_the_page_and_lengths_are_in_user_units(shape, save):
    traces = fj.read_network(save(shape), WINDOW).traces
    assert traces["length"].tolist() == approx([50])
    assert traces.azimuth.tolist() == approx([np.degrees(np.arctan2(3, 4))])
    assert_allclose(shapely.get_coordinates(traces.geometry)[0], [10, -50])


def test_a_stretched_page_has_the_angles_that_are_seen(save):
    page = 'width="100" height="200" viewBox="0 0 10 10" preserveAspectRatio="none"'
    traces = fj.read_network(save('<path d="M0 5 10 0"/>', page), WINDOW).traces
    assert traces.azimuth.tolist() == approx([45])


@pytest.mark.parametrize(
    ("shape", "length"),
    [
        ('<path d="M0 0A10 10 0 1 0 10 10"/>', 15 * np.pi),
        ('<path transform="scale(5 3)" d="M-10 0a10 10 0 0120 0"/>', 100 * ellipe(0.64)),
        ('<path d="M0 0Q5 0 10 10"/>', 10 * (np.sqrt(5) / 2 + np.arcsinh(2) / 4)),
        ('<path d="M0 0C0 10 10 10 10 0s10-10 10 0"/>', 40),
    ],
)
def test_curves_have_their_true_lengths(shape, length, save):
    assert fj.read_network(save(shape), WINDOW).traces["length"].item() == approx(length, rel=2e-5)


def test_ends_abut_an_arc_and_are_censored_by_a_circle(save):
    turns = np.exp(1j * np.linspace(0.1, 3, 40))
    spokes = "".join(
        f'<path d="M{a.real} {a.imag} {b.real} {b.imag}"/>' for a, b in np.outer(turns, [49, 50])
    )
    joints = layer("joints", f'<path d="M49 0A49 49 0 0 1-49 0"/>{spokes}')
    path = save(joints + layer("edge", '<circle r="50"/>'))
    network = fj.read_network(f"{path}:joints", f"{path}:edge")
    assert network.topology.node_counts == {"I": 2, "Y": 40, "X": 0, "V": 0, "B": 40}


def test_inkscape_layers_name_sets_and_a_hidden_one_can_be_the_boundary(save):
    path = save(
        layer("J1", '<g id="g7"><path d="M5 5H12"/></g><path d="M1 1H2" display="none"/>')
        + layer("Häst", '<path d="M1 1V3" stroke="red"/>')
        + layer("edge", '<rect width="10" height="10"/>', "display:none")
    )
    network = fj.read_network(path, f"{path}:edge", "Layer")
    assert network.traces[["set", "length"]].to_numpy().tolist() == [["J1", 5], ["Häst", 2]]
    assert fj.read_network(f"{path}:J1", WINDOW).traces.Group.tolist() == ["g7"]
    assert fj.read_network(path, WINDOW, "Stroke").sets == ["unassigned", "red"]
    with pytest.raises(fj.InputError, match="Choose from: J1, g7, Häst, edge"):
        fj.read_network(f"{path}:J3", WINDOW)


def test_illustrator_layers_and_classes(save):
    path = save(
        "<style>.st0{display:none;} .st1,.st2{fill:none;stroke:#000;display:inline}</style>"
        '<g id="_x31__x20_joints"><path class="st1" d="M0 0H3"/></g>'
        '<g id="old" class="st0"><path class="st2" d="M0 1H4"/></g>'
    )
    traces = fj.read_network(path, WINDOW, "Layer").traces
    assert traces[["set", "length"]].to_numpy().tolist() == [["1 joints", 3]]


def test_all_that_is_drawn_is_a_trace_or_in_the_audit(save):
    others = {
        '<image xlink:href="photo.jpg" width="9" height="9"/>': "an image",
        "<text><tspan>J1</tspan></text>": "text",
        '<g visibility="hidden"><path d="M0 1H5"/></g>': "hidden",
        '<g opacity="0"><path d="M0 2H5"/></g>': "hidden",
        '<path d="M0 3H5" style="fill:none;stroke:none"/>': "neither stroke nor fill",
        '<path d="M0 3H5V8" style="fill:red;stroke:none"/>': "a fill with no stroke",
        '<polygon points="0 0 5 0 5 5"/>': "closed",
        '<ellipse rx="3" ry="2"/>': "closed",
        '<path d="M0 4H5 L nan 3"/>': "not complete",
        '<path d="M0 4"/>': "empty",
        '<use href="other.svg#a"/>': "not in the file",
    }
    unseen = '<defs><path d="M0 9H5"/></defs><marker><path d="M0 8H5"/></marker><title>A</title>'
    network = fj.read_network(save(f'{unseen}<path d="M0 0H10"/>{"".join(others)}'), WINDOW)
    assert network.traces["length"].tolist() == [10]
    dropped = network.audit.query("action == 'dropped'")
    assert dropped.source_row.tolist() == list(range(1, len(others) + 1))
    for words, reason in zip(others.values(), dropped.reason, strict=True):
        assert words in reason


def test_subpaths_are_separate_and_a_clipped_path_is_suspect(save):
    network = fj.read_network(save('<path d="M0 0H3M0 5H4" clip-path="url(#c)"/>'), WINDOW)
    assert sorted(network.traces["length"]) == [3, 4]
    assert "clip path" in network.audit.query("action == 'suspect'").reason.item()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<g>", "cut off"),
        ('<g id="a"><use href="#a"/></g>', "a copy of itself"),
        ('<path id="p" transform="twist(3)" d="M0 0H1"/>', "path 'p' cannot be placed"),
        ("<image/>", "no line.*an image"),
    ],
)
def test_a_drawing_that_cannot_be_used_says_why(body, message, save):
    with pytest.raises(fj.InputError, match=message):
        fj.read_network(save(body), WINDOW)


def test_the_missing_extra_is_named(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "svgelements", None)
    for module in ("svg", "svg_shapes"):
        monkeypatch.delitem(sys.modules, f"fracjax.io.drawings.{module}", raising=False)
        monkeypatch.delattr(f"fracjax.io.drawings.{module}", raising=False)
    with pytest.raises(fj.InputError, match=r"\.\[svg\]"):
        fj.read_network(save('<path d="M0 0H1"/>'), WINDOW)
