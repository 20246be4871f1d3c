"""Hypothesis strategies for documents.

Hypothesis draws a `Shape` and a seed, and the shape makes as many documents as a test needs.
"""

import random
from dataclasses import dataclass

from hypothesis import strategies as st

WORDS = ["ash", "elm", "oak", "yew", "crème", "Ústí", "緑茶", "a<b&c"]
PLAIN_KEYS = ["a", "b", "c", "name", "type", "items", "size_2"]
AWKWARD_KEYS = ["", "a.b", "x y", "it's", "[0]", "*", "é"]

SCALARS = {
    "integer": lambda rng: rng.randrange(-2, 6),
    "fraction": lambda rng: round(rng.gauss(20, 30), 2),
    "boolean": lambda rng: rng.random() < 0.5,
    "word": lambda rng: rng.choice(WORDS),
    "text": lambda rng: " ".join(rng.choices(WORDS, k=rng.randrange(1, 5))) + f" no{rng.randrange(99)}",
    "digits": lambda rng: str(rng.randrange(500)),
    "date": lambda rng: f"2031-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T{rng.randrange(24):02}:00:00Z",
}
STRAYS = [None, True, 0, 1, 2.5, 2**70, "7", "", "never seen", [], {}, [3], ["ash", "elm"], [[1]], {"new": 1}]


@dataclass(frozen=True)
class Shape:
    """A kind of scalar, or a "vector", "list", "object", "map", "tree" or "either" of `parts`."""

    kind: str
    parts: tuple = ()
    keys: tuple = ()

    def documents(self, count, seed=0, drift=0.0):
        """With `drift`, that share of the values is of another kind, and some objects have new keys."""
        rng = random.Random(seed)
        values = [self.value(rng, drift) for _ in range(count)]
        return [
            [value] if isinstance(value, str) else value for value in values
        ]  # `read` takes text as a path

    def value(self, rng, drift=0.0, depth=0):
        if rng.random() < drift:
            return rng.choice([*STRAYS, [self.value(rng)]])
        if self.kind in SCALARS:
            return SCALARS[self.kind](rng)
        if self.kind == "vector":
            return [round(rng.gauss(at, 2), 2) for at in range(3)]
        if self.kind == "either":
            return rng.choice(self.parts).value(rng, drift)
        if self.kind == "list":
            return [self.parts[0].value(rng, drift) for _ in range(rng.choice([0, 1, 1, 2, 3, 4]))]
        if self.kind == "map":
            return {
                f"k{rng.randrange(400)}": self.parts[0].value(rng, drift) for _ in range(rng.randrange(5))
            }
        if self.kind == "tree":
            children = [self.value(rng, drift, depth + 1) for _ in range(rng.randrange(max(1, 4 - depth)))]
            return {"own": self.parts[0].value(rng, drift), "kids": children}
        fields = {
            key: part.value(rng, drift) if rng.random() < 0.9 else None
            for key, part in zip(self.keys, self.parts, strict=True)
            if rng.random() < 0.9
        }
        return fields | ({f"new{rng.randrange(3)}": 1} if rng.random() < drift else {})


def _objects(parts, keys):
    return st.dictionaries(st.sampled_from(keys), parts, min_size=1, max_size=4).map(
        lambda fields: Shape("object", tuple(fields.values()), tuple(fields))
    )


def _holding(kind, parts):
    return parts.map(lambda part: Shape(kind, (part,)))


_leaves = st.sampled_from([*SCALARS, "vector"]).map(Shape)


def shapes(max_leaves=8):
    """Objects with anything inside: bags of bags, maps, recursion, mixed kinds and awkward keys."""
    keys = PLAIN_KEYS + AWKWARD_KEYS
    parts = st.recursive(
        _leaves | _holding("map", _leaves) | _holding("tree", _leaves),
        lambda inner: (
            _holding("list", inner)
            | _objects(inner, keys)
            | st.tuples(inner, inner).map(lambda pair: Shape("either", pair))
        ),
        max_leaves=max_leaves // 2,
    )
    return _objects(parts, keys)


def portable_shapes():
    """Objects that every format can express: identifiers as keys, one kind at a path, no list in a list."""
    scalars = st.sampled_from(list(SCALARS)).map(Shape)

    def fields(singles):
        return _objects(singles | _holding("list", singles) | st.just(Shape("vector")), PLAIN_KEYS)

    return fields(st.recursive(scalars, fields, max_leaves=3))


seeds = st.integers(0, 999)


def document_lists(shape=None, count=40, drift=0.0):
    """`count` documents of one shape."""
    shape = shapes() if shape is None else shape
    return st.builds(Shape.documents, shape, st.just(count), seeds, st.just(drift))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)
"""Any JSON value, with few keys so that kinds meet at a path."""
