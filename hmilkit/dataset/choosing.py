"""Chooses a data set's extractor: by the schema, and then by trying readings against the labels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hmilkit.dataset.examples import Examples
from hmilkit.dataset.leakage import check_group, paths_to_hide
from hmilkit.dataset.supervision import Supervision
from hmilkit.errors import HmilkitError
from hmilkit.evidence.relating import has_times, overlapping, relations_of
from hmilkit.evidence.verdicts import Jury, outcomes_of
from hmilkit.labels.task import CLASSIFICATION
from hmilkit.leaves.extractor import Extractor
from hmilkit.leaves.suggest import suggest_extractor
from hmilkit.leaves.trials import Trials
from hmilkit.nn.seeding import seeded
from hmilkit.schema.schema import Schema
from hmilkit.tree.paths import FILE, FOLDER

_MOST_JUDGED = 5000


class ExtractorChooser:
    """`choices` are the options of `suggest_extractor`.

    Attributes:
        widest: The extractor with every reading.
    """

    def __init__(self, schema: Schema, supervision: Supervision, choices: dict[str, Any]) -> None:
        hidden = [
            own for role, path in supervision.hidden.items() for own in paths_to_hide(path, schema, role)
        ]
        if supervision.group and supervision.group not in (FILE, FOLDER):
            check_group(supervision.group, schema)
        self._trials = Trials(is_open=True)
        self._suggest = lambda: suggest_extractor(schema, hide=hidden, trials=self._trials, **choices)
        self.widest = self._suggest()

    def pruned(self, sample: Callable[[Extractor], Iterator[Examples]], kind: str) -> Extractor:
        """The extractor with the readings that tell something on a `sample`, for a task of this `kind`."""
        trials = self._trials
        extractor = self.widest
        if comparable := overlapping(trials.values):
            trials.compared = {path for pair in comparable for path in pair}
            extractor = self._suggest()
        if trials.tried or comparable or has_times(extractor):
            examples = _judged(Examples.concat(list(sample(extractor))), kind)
            jury = Jury(extractor, trials, examples.batch, outcomes_of(kind, examples.targets))
            with seeded(0):  # for the first weights of learned leaves
                trials.close(jury.pruned(), relations_of(extractor, examples.batch, jury, comparable))
            extractor = self._suggest()
        if len(extractor.layout.levels) == 1 and not extractor.groups:
            raise HmilkitError(
                f"nothing to learn from: every path is dropped, constant, rare or an identifier\n{extractor}"
            )
        return extractor


def _judged(examples: Examples, kind: str) -> Examples:
    """Distinct documents, in their order. Where there are too many, rare classes keep theirs."""
    rows = np.unique(examples.fingerprints, return_index=True)[1]
    rows = np.random.default_rng(0).permutation(rows[examples.weights[rows] > 0])
    if kind == CLASSIFICATION:
        classes = examples.targets[rows]
        by_class = classes.argsort(kind="stable")
        turns = np.arange(len(rows)) - classes[by_class].searchsorted(classes[by_class])
        rows = rows[by_class[turns.argsort(kind="stable")]]
    return examples.take(np.sort(rows[:_MOST_JUDGED]))
