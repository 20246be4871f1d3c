"""Decides in DuckDB which rows are attached where.

Each appearance of a row in the documents is a *place*, and a table's places are numbered in document order.
A place has a *cutoff*: its row's time or, in a table without one, its parent's cutoff. With a table sorted by
key and time, the rows for one parent are a run that ends before the cutoff. Finding only the ends of that run
keeps the work in step with the output, however much history `last` leaves out.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from hmilkit.display import counted
from hmilkit.errors import LimitError, ReadError, require_extra
from hmilkit.sources.tables.columns import TimeColumn, check_comparable, check_same_clock
from hmilkit.sources.tables.loading import KEY_SEPARATOR, LoadedTable
from hmilkit.sources.tables.spec import Table

MEMORY_MB = 1400


@contextmanager
def temporary_database() -> Iterator[Any]:
    """One that spills to a private folder, and can neither load an extension nor open a file or URL."""
    require_extra("tables", "duckdb")
    import duckdb

    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": f"{MEMORY_MB}MB",
        "threads": 1,
        "preserve_insertion_order": True,  # without it, Arrow results may lose even an ORDER BY
    }
    with (
        TemporaryDirectory(prefix="hmilkit-") as folder,
        duckdb.connect(config=settings | {"temp_directory": folder}) as database,
    ):
        database.execute("SET enable_progress_bar = false; SET enable_external_access = false")
        try:
            yield database
        except duckdb.OutOfMemoryException as error:
            cause = str(error).partition("\n")[0]
            raise LimitError(f"the tables need more memory or temporary space: {cause}") from None
        except duckdb.IOException as error:
            raise ReadError(f"cannot keep the tables in a temporary folder: {error}") from None


class Join:
    """Makes `NAME_places` for each loaded table, and `NAME_runs` for each but the first.

    Unless `strict`, keys that join nothing are only worth a warning: a new customer has no orders.
    """

    def __init__(
        self, database: Any, loaded: dict[Table, LoadedTable], warn: Callable[[str], None], strict: bool
    ) -> None:
        self._database = database
        self._loaded = loaded
        self._warn = warn
        self._strict = strict

    def place_all(self, first: Table) -> None:
        """Attach the rows of every table."""
        root = self._loaded[first]
        self._database.execute(
            f"CREATE TABLE {root.name}_places AS "
            f"SELECT row AS place, row, length, {_time_of(root)} AS cutoff FROM {root.name}"
        )
        self._place_children(root, None)

    def _place_children(self, parent: LoadedTable, clock: TimeColumn | None) -> None:
        """`clock` is the time of the nearest table above `parent` that has one."""
        if parent.time and parent.time.missing:
            effect = "are never attached" if parent.table.own else "get no rows of tables with a time"
            self._warn(
                f"{parent.time.title} is missing in {counted(parent.time.missing, 'row')}, which {effect}"
            )
        clock = parent.time or clock
        for at, table in enumerate(parent.table.children):
            child = self._loaded[table]
            self._check_link(child, parent, f"link{at}", clock)
            is_cut = bool(child.time and clock)
            self._sort(child, parent, f"link{at}", is_cut)
            self._find_runs(child, is_cut)
            self._check_runs(child, clock)
            self._place(child)
            self._place_children(child, clock)
        self._database.execute(f"DROP TABLE {parent.name}")

    def _check_link(
        self, child: LoadedTable, parent: LoadedTable, link: str, clock: TimeColumn | None
    ) -> None:
        table = child.table
        pairs = [(child.keys[a], parent.keys[b]) for a, b in zip(table.own, table.parent, strict=True)]
        for own, other in pairs:
            check_comparable(own, other, child.is_csv or parent.is_csv)
        if child.time and clock:
            check_same_clock(child.time, clock)
        matches = f"SELECT 1 FROM {parent.name} p SEMI JOIN {child.name} c ON p.{link} = c.key"
        if parent.rows and not self._first(matches):
            sides = "; ".join(f"{own.describe()}, and {other.describe()}" for own, other in pairs)
            message = f"{table.title} joins nothing, as no key is in both tables: {sides}"
            if self._strict:
                raise ReadError(message)
            self._warn(message)

    def _sort(self, child: LoadedTable, parent: LoadedTable, link: str, is_cut: bool) -> None:
        """Number the usable rows by key and time.

        The parents' cutoffs are sorted among them, each before the rows of its own time, and so get the
        position of the last row that is earlier. An `id` stands for a key, since numbers sort faster.
        """
        rows = f"""
            SELECT * FROM (SELECT key, {_time_of(child)} AS time, row, length FROM {child.name})
            WHERE key IS NOT NULL {"AND time IS NOT NULL" if child.time else ""}
        """
        cutoffs = f"""
            UNION ALL BY NAME SELECT id, cutoff AS time, place FROM {child.name}_asking
            WHERE cutoff IS NOT NULL AND id IS NOT NULL
        """
        self._database.execute(f"""
            CREATE TABLE {child.name}_keys AS
            SELECT key, id, size, sum(size) OVER (ORDER BY id)::BIGINT AS high
            FROM (SELECT key, min(row) AS id, count(*) AS size FROM ({rows}) GROUP BY key);

            CREATE TABLE {child.name}_asking AS
            SELECT place, cutoff, id, size, high
            FROM {parent.name}_places JOIN {parent.name} above USING (row)
            LEFT JOIN {child.name}_keys own ON above.{link} = own.key;

            CREATE TABLE {child.name}_sorted AS
            SELECT * EXCLUDE (id),
                count(row) OVER (ORDER BY id, time, row NULLS FIRST ROWS UNBOUNDED PRECEDING) AS position
            FROM (
                SELECT id, time, row, length FROM ({rows}) JOIN {child.name}_keys USING (key)
                {cutoffs if is_cut else ""}
            )
        """)

    def _find_runs(self, child: LoadedTable, is_cut: bool) -> None:
        """For each place of the parent, the `size` sorted rows up to position `high`."""
        high = "position" if is_cut else "high"
        most = min(child.table.last or child.rows, child.rows)
        self._database.execute(f"""
            CREATE TABLE {child.name}_runs AS
            SELECT place, id, cutoff, {high} AS high,
                least(coalesce(size - (asking.high - {high}), 0), {most}) AS size
            FROM {child.name}_asking asking
            {f"LEFT JOIN {child.name}_sorted USING (place)" if is_cut else ""};
            DROP TABLE {child.name}_asking
        """)

    def _check_runs(self, child: LoadedTable, clock: TimeColumn | None) -> None:
        table = child.table
        runs = f"{child.name}_runs"
        several = f"""
            SELECT key, runs.size FROM {runs} runs JOIN {child.name}_keys USING (id)
            WHERE runs.size > 1 ORDER BY place
        """
        if not table.many and (found := self._first(several)):
            key, size = found
            named = " and ".join(map(" = ".join, zip(table.own, key.split(KEY_SEPARATOR), strict=False)))
            raise ReadError(
                f"{table.title} has {size:,} rows with {named:.100}, but may have only one: "
                "make it a many, add a column to on, or take the latest with time and last = 1"
            )
        if not (child.time and clock) or self._first(f"SELECT 1 FROM {runs} WHERE size > 0"):
            return
        if self._first(f"SELECT 1 FROM {runs} WHERE id IS NOT NULL"):
            self._warn(
                f"no row of {table.title} is attached, as none is earlier than {clock.title}; "
                "if its rows come about together with their parent, say time = false"
            )

    def _place(self, child: LoadedTable) -> None:
        """A `one` shares the numbers of its parent's places."""
        wanted = f"SELECT place, cutoff, high AS position FROM {child.name}_runs WHERE size > 0"
        if child.table.many:
            wanted = f"""
                SELECT last_place - back AS place, cutoff, high - back AS position
                FROM (
                    SELECT cutoff, high, size, sum(size) OVER (ORDER BY place)::BIGINT AS last_place
                    FROM {child.name}_runs WHERE size > 0
                ) runs CROSS JOIN LATERAL range(runs.size) AS steps(back)
            """
        self._database.execute(f"""
            CREATE TABLE {child.name}_places AS
            SELECT wanted.place, row, length, {"time" if child.time else "cutoff"} AS cutoff
            FROM ({wanted}) wanted JOIN {child.name}_sorted USING (position) WHERE row IS NOT NULL;
            DROP TABLE {child.name}_sorted;
            DROP TABLE {child.name}_keys
        """)

    def _first(self, query: str) -> tuple[Any, ...] | None:
        return self._database.execute(f"{query} LIMIT 1").fetchone()


def _time_of(table: LoadedTable) -> str:
    return table.time.order() if table.time else "NULL::DOUBLE"
