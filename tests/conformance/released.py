"""Open every file that released versions wrote, and compare its predictions with the stored ones.

python -m tests.conformance.released SHARED

Each model is also saved again and exported. The status is 1 if any check fails.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.released import pinned


def checks_of(folder, scratch):
    for path in sorted(folder.glob("*.hmil")):
        yield path, "predicts", pinned.check_predictions
        yield path, "saves again", partial(pinned.check_saved_again, scratch=scratch)
        yield path, "exports", partial(pinned.check_export, scratch=scratch)
    for path in sorted(folder.glob("*.onnx")):
        yield path, "predicts", pinned.check_predictions
    yield folder / "schema.json", "works", pinned.check_schema
    yield folder / "extractor.json", "works", pinned.check_extractor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    released = parser.parse_args().shared / "released"
    folders = sorted(path.parent for path in released.glob("*/expected.json"))
    if not folders:
        parser.error(f"{released} holds no released files")
    failures = 0
    with TemporaryDirectory() as scratch:
        for folder in folders:
            for path, claim, check in checks_of(folder, Path(scratch)):
                try:
                    gap = check(path)
                    outcome = "ok" if gap is None else f"ok, within {gap:.1e}"
                except Exception as error:
                    failures += 1
                    outcome = f"FAILED: {error!r}"
                print(f"{path.relative_to(released)!s:26}{claim:14}{outcome}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
