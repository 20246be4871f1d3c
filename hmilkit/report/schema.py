"""The page for a schema: a tree of its paths, which the browser draws from JSON."""

from html import escape
from typing import Any

from hmilkit.leaves.extractor import Extractor
from hmilkit.leaves.identifiers import is_counter, is_identifier, is_plain
from hmilkit.leaves.suggest import suggest_extractor
from hmilkit.report.histograms import histograms, numbers_of
from hmilkit.report.page import number, render
from hmilkit.schema.omissions import counted_below
from hmilkit.schema.schema import Schema
from hmilkit.schema.summary import is_mixed
from hmilkit.schema.values import Values
from hmilkit.tree.documents import TEXT_KEY
from hmilkit.tree.paths import ROOT, Path, Wild, format_path

_FLAGS = {
    "mixed kinds": "Values of several kinds were seen here.",
    "data keys": "The keys are data, so the object is read as a bag of key and value.",
    "identifiers": "The values only name a record, so there is nothing in them to learn.",
    "rare": "Too few documents have this path to learn from it.",
}


def schema_html(schema: Schema, extractor: Extractor | None = None, *, title: str = "Schema") -> str:
    """One self-contained page. It shows the choices of `extractor`, by default the suggested one."""
    extractor = extractor or suggest_extractor(schema)
    rows = {path: row for row, path in enumerate(schema.nodes)}
    rare = set(extractor.rare)
    withheld = _with_dropped_values(schema, extractor)
    paths: list[dict[str, Any]] = [
        _entry(schema, extractor, path, rare, path in withheld) | {"parent": rows[path[:-1]]}
        for path in schema.nodes
    ]
    counts = {flag: sum(flag in entry["flags"] for entry in paths) for flag in _FLAGS}
    content = {"paths": paths, "flags": _FLAGS}
    return render(
        "schema.html", "schema.js", title=title, documents=schema.documents, counts=counts, **content
    )


def inline_schema(schema: Schema) -> str:
    """The page in a frame, which keeps it apart from the notebook around it."""
    return (
        '<iframe title="Schema" sandbox="allow-scripts" allow="clipboard-write" '
        f'style="width:100%;height:620px;border:0" srcdoc="{escape(schema_html(schema))}"></iframe>'
    )


def _with_dropped_values(schema: Schema, extractor: Extractor) -> set[Path]:
    """The paths at which the schema counted values that the extractor drops."""
    left = {ROOT: frozenset(extractor.ignored).difference(extractor.hidden, schema.omissions.patterns)}
    for path in list(schema.nodes)[1:]:
        left[path] = counted_below(left[path[:-1]], schema.nodes[path[:-1]], path[-1])
    opened = {
        path for path, choice in extractor.choices.items() if choice.reshape.guarded or choice.reshape.pairs
    }
    mixed = {path for path in opened & left.keys() if left[path]}
    unopened = {path for path in mixed if not schema.nodes[path].reshape}
    return mixed | {
        path
        for path, patterns in left.items()
        if {ROOT, (TEXT_KEY,)} & patterns or any(path[: len(top)] == top for top in unopened)
    }


def _entry(
    schema: Schema, extractor: Extractor, path: Path, rare: set[Path], is_withheld: bool
) -> dict[str, Any]:
    stats = schema.nodes[path]
    summary = schema.summary_of(path)
    values = Values(stats, path, schema.documents, is_plain if schema.recurs else None)
    chosen = _chosen_path(extractor, path)
    is_rare = any(chosen[:end] in rare for end in range(len(chosen) + 1))
    flags = [is_mixed(stats), stats.keys, is_identifier(values) or is_counter(values), is_rare]
    if is_rare or chosen in extractor.choices:
        leaf, _, reason = extractor.describe(chosen).partition(" (")
    else:
        while chosen not in extractor.choices:
            chosen = chosen[:-1]
        leaf = "in a vector" if extractor.original(chosen).leaves else "left out"
        reason = "with its parent"
    facts = {name.capitalize(): getattr(summary, name) for name in ("present", "null", "absent", "empty")}
    facts = {name: number(count) for name, count in facts.items() if count or name == "Present"}
    if summary.distinct:
        facts["Distinct"] = number(summary.distinct) + ("" if summary.complete else "+")
    if summary.quantiles and not is_withheld:
        labels = map(numbers_of(values).label, summary.quantiles[::2])
        facts |= zip(("Least", "Median", "Greatest"), labels, strict=True)
    present = summary.present - stats.texts
    bars_by_title = {} if is_withheld else histograms(values)
    return {
        "name": format_path(path[-1:]),
        "path": summary.path,
        "presence": present / max(1, present + summary.null + summary.absent),
        "kinds": summary.kinds,
        "facts": facts,
        "leaf": leaf,
        "reason": reason.removesuffix(")"),
        "flags": [flag for flag, applies in zip(_FLAGS, flags, strict=True) if applies],
        "notes": [note for note in summary.notes if note not in ("mixed kinds", "keys are data")],
        "histograms": [{"title": title, "bars": bars} for title, bars in bars_by_title.items() if bars],
    }


def _chosen_path(extractor: Extractor, path: Path) -> Path:
    """The extractor reads an object as a list of one, where other documents have a list."""
    chosen: Path = ()
    for step in path:
        while step is not Wild.ITEMS and (*chosen, Wild.ITEMS) in extractor.choices:
            chosen = (*chosen, Wild.ITEMS)
        chosen = (*chosen, step)
    return chosen
