"""The style of an SVG's elements, as far as it tells whether and in what colour they are seen."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

Style = dict[str, str]

_INHERITED = ("fill", "stroke", "stroke-opacity", "stroke-width", "visibility")
_OWN = ("display", "opacity", "clip-path", "mask", "transform")
_SIMPLE_SELECTOR = re.compile(r"([\w-]*)([.#][\w-]+)?")


def local_name(element: Element) -> str:
    """Return an element's tag without its namespace."""
    return element.tag.rpartition("}")[2]


class StyleSheet:
    """A drawing's CSS rules that select by tag, class or id, as Illustrator writes them."""

    def __init__(self, root: Element) -> None:
        sheets = ("".join(x.itertext()) for x in root.iter() if local_name(x) == "style")
        text = re.sub(r"/\*.*?(?:\*/|$)", "", "\n".join(sheets), flags=re.DOTALL)
        self._rules: dict[str, list[tuple[int, Style]]] = defaultdict(list)
        self.unread: list[str] = []
        for place, rule in enumerate(text.split("}")):
            selectors, _, body = rule.partition("{")
            style = _declarations(body)
            for selector in map(str.strip, selectors.split(",")):
                if _SIMPLE_SELECTOR.fullmatch(selector):
                    self._rules[selector].append((place, style))
                elif hides_contents(style) or why_unpainted(style):
                    self.unread.append(selector)

    def style(self, element: Element, parent: Style) -> Style:
        """Return an element's style: what it inherits, then its attributes, rules and own style."""
        style = {
            name: element.attrib[name] for name in (*_INHERITED, *_OWN) if name in element.attrib
        }
        tag = local_name(element)
        classes = [f".{name}" for name in element.get("class", "").split()]
        identity = f"#{element.get('id')}"
        for selectors in ([tag], classes, [tag + x for x in classes], [identity, tag + identity]):
            rules = (rule for selector in selectors for rule in self._rules.get(selector, ()))
            for _, declared in sorted(rules, key=lambda rule: rule[0]):
                style |= declared
        style |= _declarations(element.get("style", ""))
        inherited = {name: parent[name] for name in _INHERITED if name in parent}
        return inherited | {name: x.strip() for name, x in style.items() if x.strip() != "inherit"}


def hides_contents(style: Style) -> bool:
    """Return whether an element and all within it are hidden."""
    return style.get("display") == "none" or _is_zero(style.get("opacity"))


def has_no_stroke(style: Style) -> bool:
    """Return whether a style turns the outline off. One that does not mention it does not."""
    is_unseen = _is_zero(style.get("stroke-opacity")) or _is_zero(style.get("stroke-width"))
    return style.get("stroke") == "none" or is_unseen


def why_unpainted(style: Style) -> str:
    """Return why a shape that is displayed leaves no mark, or else nothing."""
    if style.get("visibility") in ("hidden", "collapse"):
        return "it is hidden"
    if has_no_stroke(style) and style.get("fill") == "none":
        return "it has neither stroke nor fill"
    return ""


def _declarations(text: str) -> Style:
    pairs = (declaration.partition(":") for declaration in text.split(";"))
    return {name.strip().lower(): x.replace("!important", "").strip() for name, _, x in pairs if x}


def _is_zero(value: str | None) -> bool:
    return value is not None and re.fullmatch(r"(0+\.?0*|\.0+)%?", value) is not None
