"""The sparse features of every row of every site of a batch, as one matrix on the host."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from hmilkit.batch.parts import Level
from hmilkit.leaves.contract import Sparse
from hmilkit.nn.leaf_group import with_offsets
from hmilkit.nn.sites import Site
from hmilkit.tree.columns import offsets_of

_Runs = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The number of features of each value, and their ids and weights."""
_EMPTY_RUN: _Runs = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)


class SparseRows:
    """`encoded` gives each group's features, for one stretch of its values after another.

    Attributes:
        matrix: In CSR form. A feature that a row has twice has two entries.
        first_row: Where the rows of each site that has sparse features start.
    """

    def __init__(
        self, encoded: Mapping[int, Iterable[list[Sparse]]], sites: Sequence[Site], levels: Sequence[Level]
    ) -> None:
        from scipy.sparse import csr_array  # slow to import, and predictions do without it

        runs = [_EMPTY_RUN]
        first_runs: dict[int, list[int]] = {}
        for group, stretches in encoded.items():
            for part in zip(*(list(map(_runs_of, parts)) for parts in stretches), strict=True):
                first_runs.setdefault(group, []).append(sum(len(own[0]) for own in runs))
                runs += [_EMPTY_RUN, *part]  # the empty run is for the cells of missing values
        lengths, ids, weights = map(np.concatenate, zip(*runs, strict=True))
        del runs
        self.first_row: dict[Site, int] = {}
        chosen, runs_per_row = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for site in sites:
            uses = [(c, run) for g, own in site.columns.items() for run in first_runs.get(g, ()) for c in own]
            if uses:
                columns, starts = np.array(uses).T
                self.first_row[site] = sum(map(len, runs_per_row))
                chosen.append((levels[site.level].cells[:, columns] + starts).ravel())
                runs_per_row.append(np.full(len(levels[site.level].cells), len(uses)))
        offsets = offsets_of(lengths).astype(np.int32 if len(ids) < 2**31 else np.int64)
        by_run = csr_array((weights, ids, offsets), shape=(len(lengths), 2**31 - 1))[np.concatenate(chosen)]
        row_offsets = by_run.indptr[offsets_of(np.concatenate(runs_per_row))]
        self.matrix = csr_array(
            (by_run.data, by_run.indices, row_offsets), shape=(len(row_offsets) - 1, 2**31 - 1)
        )
        self._levels = levels

    def by_level(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each site its level, the number of features of each row, and their ids."""
        for site, first in self.first_row.items():
            offsets = self.matrix.indptr[first : first + len(self._levels[site.level].cells) + 1]
            yield site.level, np.diff(offsets), self.matrix.indices[offsets[0] : offsets[-1]]

    def renumber(self, row_of: np.ndarray) -> None:
        """Move the features to new rows of the lookup table, and forget those whose row is 0."""
        self.matrix.indices[:] = row_of[self.matrix.indices]
        self.matrix.data[self.matrix.indices == 0] = 0
        self.matrix.eliminate_zeros()


def _runs_of(part: Sparse) -> _Runs:
    ids, offsets, weights = with_offsets(part)
    lengths = offsets.diff().cpu().numpy()
    scale = np.ones(len(lengths), np.float32) if part.scale is None else part.scale.float().cpu().numpy()
    scale = scale.repeat(lengths)
    return lengths, ids.int().cpu().numpy(), scale if weights is None else scale * weights.cpu().numpy()
