"""The strongest part of a tree, as text and as a drawing."""

import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from bnspark.errors import UsageError
from bnspark.text.analyzer import Analyzer

PICTURE_FORMATS = ("svg", "png", "pdf")
_LEGEND = "Each term has its number of documents, and then how many of them also have the term it hangs from."
_COLOURS = {False: "#2b6a99", True: "#c0563b"}


@dataclass
class Node:
    term: str
    documents: int
    together: int | None = None  # this and the rest describe the edge to its parent
    strength: float = 0.0
    avoids: bool = False  # the two occur together less often than chance would have it
    children: list["Node"] = field(default_factory=list)

    def size(self) -> int:
        return 1 + sum(child.size() for child in self.children)


def strongest_edges(edges: pa.Table, top: int, analyzer: Analyzer) -> pa.Table:
    """The first rows of `Multinet.edges`, apart from those of stop words."""
    small_words = analyzer.analyze(analyzer.stop_words).terms.cast(pa.string())
    for end in ("term", "parent"):
        edges = edges.filter(pc.invert(pc.is_in(edges[end], small_words)))
    return edges.slice(0, top)


def edges_around(edges: pa.Table, top: int, analyzer: Analyzer, word: str) -> pa.Table:
    """The part that grows from a word, by taking the strongest edge that touches it, again and again."""
    reached, rows = analyzer.analyze([word]).terms.cast(pa.string()), []
    for _ in range(top):
        crossing = pc.xor(pc.is_in(edges["term"], reached), pc.is_in(edges["parent"], reached))
        if (row := pc.index(crossing, True).as_py()) < 0:
            break
        rows.append(row)
        reached = pa.concat_arrays([reached, pa.array([edges["term"][row], edges["parent"][row]])])
    if not rows:
        raise UsageError(f"--around: this category's tree has no edge at {word!r}.")
    return edges.take(sorted(rows))


def pieces(edges: pa.Table) -> list[Node]:
    """The roots of the small trees that some of a tree's edges form, the largest first."""
    nodes: dict[str, Node] = {}
    for edge in edges.to_pylist():
        parent = nodes.setdefault(edge["parent"], Node(edge["parent"], edge["parent_documents"]))
        child = nodes.setdefault(edge["term"], Node(edge["term"], edge["term_documents"]))
        child.together, child.strength = edge["together"], edge["mutual_information"]
        child.avoids = edge["together"] * edge["documents"] < child.documents * parent.documents
        parent.children.append(child)
    return sorted((node for node in nodes.values() if node.together is None), key=lambda root: -root.size())


def text_lines(title: str, roots: list[Node]) -> list[str]:
    def branches(node: Node, indent: str) -> Iterator[str]:
        for child in node.children:
            fork, stem = ("└─ ", "   ") if child is node.children[-1] else ("├─ ", "│  ")
            rarely = ", fewer than by chance" * child.avoids
            yield f"{indent}{fork}{child.term} ({child.documents:,}; {child.together:,} together{rarely})"
            yield from branches(child, indent + stem)

    lines = [title, *([_LEGEND, ""] if roots else [])]
    for root in roots:
        lines += [f"{root.term} ({root.documents:,})", *branches(root, "")]
    return lines


def category_lines(categories: pa.Table) -> list[str]:
    rows = categories.to_pylist()
    return ["documents      terms  category"] + [
        f"{row['documents']:>9,}  {row['terms']:>9,}  {row['label']}" for row in rows
    ]


def _placed(roots: list[Node]) -> list[tuple[Node, float, float, tuple[float, float] | None]]:
    """Each node with its left edge, in characters, its line, and where its parent's text ends."""
    places: list[tuple[Node, float, float, tuple[float, float] | None]] = []

    def place(node: Node, left: float, line: float, origin: tuple[float, float] | None) -> float:
        places.append((node, left, line, origin))
        right, free = left + len(f"{node.term} {node.documents:,}") + 1, line
        for child in node.children:
            free = place(child, right + 6, free, (right, line))
        return max(free, line + 1)

    line = 0.0
    for root in roots:
        line = place(root, 0, line, None) + 0.4
    return places


def draw(title: str, roots: list[Node], kind: str) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    places = _placed(roots)
    width = max([64.0, *(left + len(node.term) + 8 for node, left, _, _ in places)])
    height = max([0.0, *(line for _, _, line, _ in places)]) + 5
    strongest = max([1e-12, *(node.strength for node, *_ in places)])
    # An SVG keeps its text as text, so the viewer's fonts draw any script.
    with rc_context({"svg.fonttype": "none", "text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore" if kind == "svg" else "once", "Glyph .* missing")
        figure = Figure(figsize=(width / 12, height / 4))  # 10-point monospace has 12 characters to the inch
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height - 4, -4))
        axes.set_axis_off()
        axes.text(0, -3, title, size=12, weight="bold")
        legend = (
            "Numbers count documents. Thick lines are strong. Red lines join terms that avoid each other."
        )
        axes.text(0, -2, legend, size=8, color="#555555")
        for node, left, line, origin in places:
            axes.text(left, line, node.term, size=10, family="monospace", va="center_baseline")
            count = f"{node.documents:,}"
            axes.text(left + len(node.term) + 0.7, line, count, size=8, color="#777777", va="center_baseline")
            if origin:
                bend, thickness = origin[0] + 2.5, 0.6 + 3 * node.strength / strongest
                path = [origin[0], bend, bend, left - 0.8], [origin[1], origin[1], line, line]
                axes.plot(*path, color=_COLOURS[node.avoids], linewidth=thickness, solid_capstyle="butt")
        figure.savefig(image := io.BytesIO(), format=kind, dpi=120, bbox_inches="tight", pad_inches=0.25)
    return image.getvalue()
