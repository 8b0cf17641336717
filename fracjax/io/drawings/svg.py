"""An SVG drawing as a layer, with north up the page.

The elements are walked here, since svgelements would pass over those that are hidden or broken.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from fracjax.errors import InputError
from fracjax.io import sizes
from fracjax.io.drawings import svg_shapes, svg_styles
from fracjax.io.drawings.svg_shapes import PARSE_ERRORS, Outline, Viewport
from fracjax.io.drawings.svg_styles import Style, StyleSheet, local_name
from fracjax.io.gis_files import AREA_ROLES, check_rows
from fracjax.io.names import find_name
from fracjax.network.layers import Layer, Remark
from fracjax.network.lines import Points

_SVG = "{http://www.w3.org/2000/svg}"
_INKSCAPE = "{http://www.inkscape.org/namespaces/inkscape}"
_LINK = "{http://www.w3.org/1999/xlink}href"
_GROUPS = ("svg", "g", "a", "switch")
_NOT_LINES = {
    "text": "text",
    "flowRoot": "text",
    "image": "an image",
    "foreignObject": "an object of another format",
    "use": "a copy of something that is not in the file",
}
_DEEPEST_NESTING = 100
_Y_UP = np.diag([1.0, -1.0, 1.0])
_CLIPPED = "it is drawn through a clip path or mask, and is read whole"


class _Group(NamedTuple):
    name: str
    is_layer: bool


@dataclass(frozen=True)
class _Item:
    """An element where it is drawn, with what it takes from the groups around it.

    Attributes
    ----------
    hidden_at
        The place among `names` of the innermost element that hides this one, or else -1.
    """

    element: Element
    style: Style
    placement: Points
    viewport: Viewport
    groups: tuple[_Group, ...] = ()
    hidden_at: int = -1
    is_clipped: bool = False

    @property
    def names(self) -> list[str]:
        """The names by which it can be chosen: those of its groups, and then its own."""
        return [*(group.name for group in self.groups), _name(self.element)]

    @property
    def layer(self) -> str | None:
        """Its innermost Inkscape layer, or else its outermost group, as in Illustrator."""
        layers = [group.name for group in self.groups if group.is_layer]
        if layers:
            return layers[-1]
        return self.groups[0].name if self.groups else None


def read(path: Path, name: str | None, role: str, source: str) -> Layer:
    """Read the named layer or group, even if it is hidden, or else all that is seen."""
    root = _parse(path)
    drawing = _Drawing(root, path.name)
    with np.errstate(all="ignore"):  # Any number may stand for no data.
        items = dict(enumerate(drawing.items()))
        if name is not None:
            items = _chosen(items, name, path.name)
        remarks = [Remark(note) for note in drawing.notes()]
        outlines = {}
        for row, item in items.items():
            found = _why_left_out(item, role) or _outline(item)
            if isinstance(found, str):
                remarks.append(Remark(found, row, "dropped"))
                continue
            outlines[row] = found
            if item.is_clipped:
                remarks.append(Remark(_CLIPPED, row, "suspect"))
    attributes = pd.DataFrame(
        [_attributes(items[row]) for row in outlines],
        index=np.array(list(outlines), int),
        columns=["Layer", "Group", "Name", "Stroke"],
    )
    redraw = partial(svg_shapes.lines, list(outlines.values()), path.name)
    return Layer(source, redraw(np.inf), attributes, None, tuple(remarks), redraw)


class _Drawing:
    """The walk through a file's groups and copies, in the order in which they are drawn."""

    def __init__(self, root: Element, source: str) -> None:
        self._root = root
        self._source = source
        self._sheet = StyleSheet(root)
        self._by_id = {f"#{x.get('id')}": x for x in root.iter() if "id" in x.attrib}
        self._visited = 0

    def items(self) -> Iterator[_Item]:
        """Yield all that is drawn, or would be if it were not hidden. Definitions are not."""
        return self._walk(self._root, _Item(self._root, {}, _Y_UP, (np.nan, np.nan)), 0)

    def notes(self) -> Iterator[str]:
        """Yield what holds for the whole drawing."""
        yield (
            "An SVG's y runs down, so its sign is changed: north is up the page. Lengths are in "
            "the drawing's own units, and not on the ground."
        )
        if self._sheet.unread:
            selectors = ", ".join(self._sheet.unread[:5])
            yield f"The CSS rules for {selectors} are not applied, so what they hide is read."

    def _walk(self, element: Element, parent: _Item, depth: int) -> Iterator[_Item]:
        tag = local_name(element)
        is_copied_symbol = tag == "symbol" and local_name(parent.element) == "use"
        is_group = tag in _GROUPS or is_copied_symbol
        if element.tag not in (tag, _SVG + tag):
            return  # It is an editor's own, such as a guide.
        if not (is_group or tag in svg_shapes.SHAPES or tag in _NOT_LINES):
            return
        self._visited += 1
        check_rows(self._visited, self._source)
        if depth > _DEEPEST_NESTING:
            raise _damaged(self._source, "a group holds a copy of itself")
        try:
            item = self._enter(element, parent)
        except PARSE_ERRORS as error:
            problem = f"the {tag} {_name(element)!r} cannot be placed: {error}"
            raise _damaged(self._source, problem) from None
        original = self._by_id.get(element.get("href", element.get(_LINK, "")))
        if tag == "use" and original is not None:
            yield from self._walk(original, item, depth + 1)
        elif is_group:
            for child in _alternative(element) if tag == "switch" else element:
                yield from self._walk(child, item, depth + 1)
        else:
            yield item

    def _enter(self, element: Element, parent: _Item) -> _Item:
        tag = local_name(element)
        style = self._sheet.style(element, parent.style)
        placement = parent.placement @ svg_shapes.matrix(style.get("transform", ""))
        viewport = parent.viewport
        if element is self._root:
            inner, viewport = _page(element)
            placement = placement @ inner
        elif tag in ("svg", "symbol", "use"):
            inner, viewport = _inset(element, parent)
            placement = placement @ inner
        groups = parent.groups
        is_named_group = tag == "g" and bool(_name(element))
        if is_named_group:
            is_layer = element.get(f"{_INKSCAPE}groupmode") == "layer"
            groups = (*groups, _Group(_name(element), is_layer))
        hidden_at = parent.hidden_at
        if svg_styles.hides_contents(style):
            hidden_at = len(groups) - is_named_group
        is_clipped = any(style.get(name, "none") != "none" for name in ("clip-path", "mask"))
        is_clipped |= parent.is_clipped
        return _Item(element, style, placement, viewport, groups, hidden_at, is_clipped)


def _parse(path: Path) -> Element:
    sizes.check_text(path)
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise _damaged(path.name, str(error)) from None
    if local_name(root) != "svg":
        raise _damaged(path.name, "it does not start with an svg element")
    return root


def _damaged(source: str, problem: str) -> InputError:
    return InputError(
        f"{source} cannot be read as an SVG drawing: it is cut off, damaged or of another kind "
        f"({problem}). Save it again as a plain SVG."
    )


def _name(element: Element) -> str:
    """Return the name that an editor shows. In an id, Illustrator writes _x31_ for a 1."""
    if label := element.get(f"{_INKSCAPE}label") or element.get("data-name"):
        return label
    escape = r"_x([0-9A-F]{2}|[0-9A-C][0-9A-F]{3})_"
    return re.sub(escape, lambda match: chr(int(match[1], 16)), element.get("id", ""))


def _alternative(switch: Element) -> list[Element]:
    """Return the first child that needs no extension. Illustrator puts its own data before it."""
    drawn = (x for x in switch if local_name(x) not in ("title", "desc", "metadata"))
    return [child for child in drawn if "requiredExtensions" not in child.attrib][:1]


def _page(root: Element) -> tuple[Points, Viewport]:
    """Return the size of the page, and any stretch of its y that changes the angles on it."""
    box = svg_shapes.view_box(root)
    try:
        width = svg_shapes.length(root, "width", (np.nan, np.nan), "100%")
        height = svg_shapes.length(root, "height", (np.nan, np.nan), "100%")
    except ValueError:  # It is for the viewer to choose, as with "auto".
        width = height = np.nan
    if box is None:
        return np.eye(3), (width, height)
    is_stretched = root.get("preserveAspectRatio") == "none" and width > 0 and height > 0
    stretch = height / box[3] * box[2] / width if is_stretched else 1.0
    return np.diag([1.0, stretch, 1.0]), (box[2], box[3])


def _inset(element: Element, parent: _Item) -> tuple[Points, Viewport]:
    """Return the matrix and the viewport within a copy, a symbol or an inner svg element."""
    shift = np.eye(3)
    shift[:2, 2] = [svg_shapes.length(element, name, parent.viewport) for name in "xy"]
    box = svg_shapes.view_box(element)
    if box is None or local_name(element) == "use":
        return shift, parent.viewport
    is_sized_copy = local_name(parent.element) == "use" and "width" in parent.element.attrib
    sized = parent.element if is_sized_copy else element
    width = svg_shapes.length(sized, "width", parent.viewport, "100%")
    height = svg_shapes.length(sized, "height", parent.viewport, "100%")
    return shift @ svg_shapes.fitted(element, box, (width, height)), (box[2], box[3])


def _chosen(items: dict[int, _Item], name: str, source: str) -> dict[int, _Item]:
    """Return the items within a layer or group, or else the shape of that name, made visible."""
    names = dict.fromkeys(group.name for item in items.values() for group in item.groups)
    is_shape = any(name == _name(item.element) for item in items.values())
    if not (names or is_shape):
        raise InputError(f"{source} has no layers or named groups. Leave out ':{name}'.")
    wanted = name if is_shape else find_name(f"layer of {source},", name, names)
    chosen = {}
    for row, item in items.items():
        if wanted in item.names:
            is_shown = item.hidden_at <= item.names.index(wanted)
            chosen[row] = replace(item, hidden_at=-1) if is_shown else item
    return chosen


def _why_left_out(item: _Item, role: str) -> str:
    tag = local_name(item.element)
    if tag in _NOT_LINES:
        return _NOT_LINES[tag]
    if item.hidden_at >= 0:
        return "it is hidden, or its layer or group is"
    if unseen := svg_styles.why_unpainted(item.style):
        return unseen
    if role not in AREA_ROLES and svg_styles.has_no_stroke(item.style):
        return "a fill with no stroke, not a line"
    return ""


def _outline(item: _Item) -> Outline | str:
    """Return an item's outline, or else why it has none."""
    tag = local_name(item.element)
    try:
        outline = svg_shapes.outline(item.element, item.viewport, item.placement)
    except PARSE_ERRORS:
        return f"its definition is not complete ({tag})"
    return outline if outline.sweep.size else f"it is empty ({tag})"


def _attributes(item: _Item) -> list[str | None]:
    group = item.groups[-1].name if item.groups else None
    return [item.layer, group, _name(item.element) or None, item.style.get("stroke")]
