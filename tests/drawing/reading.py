"""Reads the edges of a drawing from its characters alone, as a suspicious eye would.

It knows nothing of the layout. It follows every line in every direction, through every joint, and takes each box on
a line's left end to feed each arrow on it. A line that ends in nothing is an error.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from hpctui.model.spec import DependencyKind

UP, RIGHT, DOWN, LEFT = (0, -1), (1, 0), (0, 1), (-1, 0)
WORDS = {
    "UP": [UP],
    "RIGHT": [RIGHT],
    "DOWN": [DOWN],
    "LEFT": [LEFT],
    "VERTICAL": [UP, DOWN],
    "HORIZONTAL": [LEFT, RIGHT],
}
TEXTURES = {
    "DOUBLE DASH": DependencyKind.ANY,
    "TRIPLE DASH": DependencyKind.FAILED,
    "DOUBLE": DependencyKind.EACH,
    "": DependencyKind.OK,
}


@cache
def arms(character):
    """By Unicode's name for it."""
    name = unicodedata.name(character)
    if character in "▶▷✗":
        return {LEFT, RIGHT}
    return {arm for word in name.split() for arm in WORDS.get(word, ())} if name.startswith("BOX DRAWINGS") else set()


def boxes_in(lines):
    """For each cell of a box, the box's name."""
    cells = {}
    for top, line in enumerate(lines):
        for found in re.finditer(r"(?:╭[─╌]|┏━) (\S+) [─╌━]*[╮┓]|\[[^\]]*\]|⎡[^⎤]*⎤", line):
            left, right = found.span()
            bottom = next(y for y in range(top, len(lines)) if lines[y][left] in "╰┗[⎣")
            name = found[1] or " ".join(row[left + 1 : right - 1] for row in lines[top : bottom + 1]).split()[-1]
            cells |= {(x, y): name for x in range(left, right) for y in range(top, bottom + 1)}
    return cells


def read_edges(lines, through=lambda x, y: True):
    """The names of the boxes, and (parent, kind, child) for each edge. `through` leaves out cells of lines."""
    boxes = boxes_in(lines)
    ink = {(x, y): c for y, line in enumerate(lines) for x, c in enumerate(line) if c != " " and (x, y) not in boxes}
    tags = {
        (x, y): found[0]
        for y, line in enumerate(lines)
        for found in re.finditer(r"#[0-9]+", line)
        for x in range(*found.span())
    }
    wires = defaultdict(lambda: (set(), set(), set()))
    seen = set()
    for start in ink:
        if start in seen or start in tags or not through(*start):
            continue
        starts, arrows, textures, labels, frontier = set(), set(), set(), set(), [start]
        seen.add(start)
        while frontier:
            x, y = cell = frontier.pop()
            assert arms(ink[cell]), f"{ink[cell]} at {cell} is no part of a line"
            if ink[cell] not in "▶▷✗" and arms(ink[cell]) in ({LEFT, RIGHT}, {UP, DOWN}):
                textures.add(next(kind for word, kind in TEXTURES.items() if word in unicodedata.name(ink[cell])))
            for dx, dy in arms(ink[cell]):
                other = x + dx, y + dy
                while dx and arms(ink.get(other, " ")) == {UP, DOWN}:  # it passes under a vertical line
                    other = other[0] + dx, y
                if other in boxes:
                    assert dx and (dx > 0) == (ink[cell] in "▶▷"), f"the line at {cell} runs into a box"
                    (arrows if dx > 0 else starts).add((boxes[other], lines[y][x - 1 : x + 1] if dx > 0 else ""))
                elif other in tags:
                    labels.add(tags[other])
                else:
                    assert (-dx, -dy) in arms(ink.get(other, " ")), f"the line at {cell} ends in nothing"
                    if other not in seen and through(*other):
                        seen.add(other)
                        frontier.append(other)
        assert len(labels) <= 1
        for total, more in zip(wires[labels.pop() if labels else start], (starts, arrows, textures), strict=True):
            total |= more
    edges = []
    for starts, arrows, textures in wires.values():
        (kind,) = textures
        for child, head in arrows:
            assert (head[1] == "▷", head[0] == "✗") == (kind is DependencyKind.ANY, kind is DependencyKind.FAILED)
            edges += [(parent, kind, child) for parent, _ in starts]
    return set(boxes.values()), sorted(edges)
