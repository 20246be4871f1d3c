"""The built-in formats. Each imports its library only when it reads."""

from hmilkit.formats.contract import Format
from hmilkit.formats.json import JsonFormat, JsonLinesFormat

# Input with no known suffix has the first format here that recognises it.
FORMATS: list[type[Format]] = [JsonFormat, JsonLinesFormat]
