"""The histograms of one path. Like a model file, they hold no value that only one document had."""

from collections import Counter
from datetime import datetime

from hmilkit.inputs.coercions import LONGEST_KEY, looks_numeric, to_number, to_text
from hmilkit.report.numbers import BARS, Bars, Numbers
from hmilkit.report.page import shown
from hmilkit.schema.summary import is_shortened
from hmilkit.schema.values import Values


def histograms(values: Values) -> dict[str, Bars]:
    """Those that suit the path's values, by title, the most telling first."""
    found = _of_scalars(values) if values.total else {}
    return found | {"List lengths": Numbers(values.lengths).bars()}


def numbers_of(values: Values) -> Numbers:
    """The numbers among the values, with those written as text if nearly all values are numbers."""
    counts: Counter[float] = Counter()
    numeric = values.share(looks_numeric) > 0.9
    for value, count in zip(values.distinct, values.counts.tolist(), strict=True):
        is_number = type(value) is float or (numeric and looks_numeric(value))
        if is_number and (own := to_number(value)) is not None:
            counts[own] += count
    shared = set(map(to_number, values.vocabulary(len(values.distinct)))) if counts else set()
    return Numbers(counts, shared.__contains__)


def _of_scalars(values: Values) -> dict[str, Bars]:
    numbers = numbers_of(values)
    if len(numbers) == len(values.distinct) <= BARS:
        return {"Values": numbers.bars()}
    texts: Counter[str | None] = Counter()
    for value, count in zip(values.distinct[: 20 * BARS], values.counts.tolist(), strict=False):
        texts[to_text(value)] += count
    commonest = [(shown(text) or '""', texts[text]) for text in values.vocabulary(BARS) if texts[text]]
    covered = sum(count for _, count in commonest)
    if covered == values.total:
        return {"Values": commonest}
    top = {"Commonest values": commonest}
    others = {"Numbers": numbers.bars()} | _of_times_and_texts(values)
    return top | others if 2 * covered > values.total else others | top


def _of_times_and_texts(values: Values) -> dict[str, Bars]:
    years: Counter[int] = Counter()
    lengths: Counter[int] = Counter()
    long = 0
    numeric = values.share(looks_numeric) > 0.9
    for value, count in zip(values.distinct, values.counts.tolist(), strict=True):
        if isinstance(value, datetime):
            years[value.year] += count
        elif is_shortened(value):
            long += count
        elif isinstance(value, str | bytes) and not (numeric and looks_numeric(value)):
            lengths[len(value)] += count
    too_long = [(f"over {LONGEST_KEY} bytes", long)] if long else []
    return {
        "Years": [(label.replace(",", ""), count) for label, count in Numbers(years).bars()],
        "Lengths of text": Numbers(lengths).bars() + too_long,
    }
