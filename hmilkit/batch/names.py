"""The names of a batch's arrays, as the inputs of an exported graph. docs/manifest.md specifies them."""

from collections.abc import Mapping, Sequence

from hmilkit.batch.layout import Layout
from hmilkit.batch.parts import Array, Group, Level, Text


def level_name(index: int) -> str:
    """What the names of a level's arrays start with."""
    return f"level{index}"


def named(levels: Sequence[Level], groups: Sequence[Group]) -> dict[str, Array]:
    """Each array by its name."""
    arrays = {}
    for index, group in enumerate(groups):
        arrays[f"group{index}.members"] = group.members
        for position, source in enumerate(group.inputs):
            name = f"group{index}.input{position}"
            if type(source) is Text:
                arrays[name], arrays[f"{name}.offsets"] = source
            else:
                arrays[name] = source
    for index, level in enumerate(levels):
        if index:
            arrays[f"level{index}.offsets"] = level.offsets
            arrays[f"level{index}.items"] = level.items
        arrays[f"level{index}.cells"] = level.cells
    return arrays


def parts_of(layout: Layout, arrays: Mapping[str, Array]) -> tuple[list[Level], list[Group]]:
    """The levels and groups that `named` was given."""
    levels = [
        Level(*(arrays.get(f"level{index}.{part}") for part in Level._fields))
        for index in range(len(layout.levels))
    ]
    groups = []
    for index, (first, *_) in enumerate(layout.groups):
        names = (f"group{index}.input{position}" for position in range(len(first.inputs)))
        inputs = [
            Text(arrays[name], arrays[f"{name}.offsets"]) if source.tensor == "text" else arrays[name]
            for name, source in zip(names, first.inputs, strict=True)
        ]
        groups.append(Group(arrays[f"group{index}.members"], inputs))
    return levels, groups
