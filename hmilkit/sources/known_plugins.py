"""Formats that hmilkit's own plugins read."""

from hmilkit.plugin.registry import default_registry

PLUGIN_OF_SUFFIX = {
    ".avro": "hmilkit-avro-bson",
    ".bson": "hmilkit-avro-bson",
    ".yaml": "hmilkit-yaml",
    ".yml": "hmilkit-yaml",
}


def lacks_plugin(suffix: str) -> bool:
    """Whether one of the plugins reads this suffix, and nothing that is installed does."""
    if suffix not in PLUGIN_OF_SUFFIX:
        return False
    return not any(suffix in entry.component.suffixes for entry in default_registry().entries("format"))


def plugin_advice(suffix: str) -> str:
    """What to do about a suffix that lacks its plugin."""
    name = PLUGIN_OF_SUFFIX[suffix]
    return (
        f"{suffix} files need the plugin {name}: in hmilkit's source folder, run pip install ./plugins/{name}"
    )
