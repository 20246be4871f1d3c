"""The same fields, spelled in each of the shapes that extraction opens."""

import json
from xml.sax.saxutils import escape


def pairs(name, value, **others):
    return lambda fields: [{name: key, value: own} | others for key, own in fields.items()]


def beside_data_keys(fields):
    return fields | {f"port_{fields['serial'] * 3 + n}": n for n in range(3)}


SPELLINGS = {
    "tags": pairs("Key", "Value"),
    "parameters": pairs("ParameterKey", "ParameterValue", resolved=True),
    "converted xml": pairs("@Name", "#text"),
    "json text": json.dumps,
    "json text of pairs": lambda fields: json.dumps(pairs("name", "value")(fields)),
    "map": beside_data_keys,
}


def as_event(document):
    """The document as XML, with its `data` as elements that have a name."""
    data = "".join(f'<data Name="{key}">{escape(str(own))}</data>' for key, own in document["data"].items())
    others = "".join(f"<{key}>{own}</{key}>" for key, own in document.items() if key != "data")
    return f"<Event>{others}{data}</Event>".encode()
