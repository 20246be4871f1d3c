"""Prints the lowest declared version of each base dependency, and of the named ones from extras."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [each for extra in project["optional-dependencies"].values() for each in extra]
named = [each for each in extras if re.split(r"[^\w-]", each)[0] in sys.argv[1:]]
for requirement in project["dependencies"] + named:
    name, floor = requirement.split(">=")
    print(f"{name}=={floor}")
