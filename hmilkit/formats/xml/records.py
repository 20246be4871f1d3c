"""The records of an XML file. expat stops at damage, so a new run starts after each damaged record."""

import re
from collections.abc import Generator, Iterator
from typing import Any
from xml.parsers import expat

from hmilkit import limits
from hmilkit.display import closest
from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import REST_UNREAD, BadRecord
from hmilkit.formats.streams import BLOCK_BYTES
from hmilkit.formats.xml.parser import Context, ExpansionError, RecordSizeError, Run, UnclosedError
from hmilkit.formats.xml.window import START_TAG, RecordEnds, Window, tag_pattern

_DECLARATION = re.compile(rb"\s*<\?xml\s[^>]*\?>")
_END_TAG = re.compile(rb"</([^\s<>]*)")
_ANY_TAG = re.compile(rb"<")
_ENTITY = re.compile(rb"&([^#\s;&]+);")
_FIRST_FEED_BYTES = 1024
"""A run may be short, and expat copies all that it is fed. Each feed is four times the last."""
_NEAR_BYTES = 4096
_LEFT_BEHIND = -1


class RecordReader:
    """Gives each record or a `BadRecord` in its place. Several roots may follow each other."""

    def __init__(self, window: Window, records: str | None) -> None:
        self._window = window
        self._context = Context(records and records.rpartition(":")[2])
        self._ends: dict[str, RecordEnds] = {}
        self._declaration = b""
        self._reported_at: int | None = None
        """The count of records when damage outside them was last reported, or `_LEFT_BEHIND`."""

    def records(self) -> Iterator[Any]:
        """One pass."""
        context = self._context
        self._window.fetch(0)
        start: int | None = 0
        if declaration := self._window.match(_DECLARATION, 0):
            self._declaration = bytes(declaration[0]).strip()
            start = len(declaration[0])
        replayed = 0
        while start is not None:
            run = Run(self._window, start, context, self._is_closed)
            context.root_follows = False
            replayed += len(run.preamble)
            if start - self._window.start > BLOCK_BYTES:
                self._window.release(start)
            if replayed > limits.FREE_EXPANSION_BYTES + limits.MAX_EXPANSION * self._window.end:
                yield self._too_expanded(start)
                return
            start = yield from self._follow(run)
        if not context.count and len(context.other_names) > 1 and self._reported_at is None:
            near = closest(context.wanted or "", list(context.other_names))
            yield BadRecord("record 1", f"no element is named '{context.wanted}'; closest: {near}")

    def _follow(self, run: Run) -> Generator[Any, None, int | None]:
        """The records of one run, and then where the next run starts, if one does."""
        window = self._window
        context = self._context
        size = _FIRST_FEED_BYTES
        start = None
        block = b""
        try:
            run.begin()
            while True:
                window.fetch(run.fed)
                block = window.read(run.fed, run.fed + size)
                before = window.read(max(run.fed - 3, run.needed_from), run.fed)
                context.has_namespaces |= (
                    b"xml:" in before + block
                )  # the one prefix that needs no declaration
                uncollected(run.feed, block)
                if not block:
                    break
                yield from self._taken()
                if run.fed - window.start > BLOCK_BYTES:
                    window.release(run.needed_from)
                size = min(4 * size, BLOCK_BYTES)
        except expat.ExpatError as error:
            yield from self._taken()  # before more is fetched, which may fail
            start = self._after_error(run, expat.ErrorString(error.code), at_end=not block)
        except UnclosedError:
            start = self._after_record(run.position, run.position, "the record is never closed")
        except RecordSizeError:
            context.done.append(BadRecord.too_large(f"line {window.line_at(run.needed_from)}"))
            self._reported_at = context.count
        except ExpansionError:
            context.done.append(self._too_expanded(run.needed_from))
        yield from self._taken()
        return start

    def _taken(self) -> list[Any]:
        done, self._context.done = self._context.done, []
        return done

    def _after_error(self, run: Run, problem: str, at_end: bool) -> int | None:
        window = self._window
        place = min(run.position, window.end)
        if "amplification" in problem:
            self._context.done.append(self._too_expanded(place))
            return None
        window.fetch(place + _NEAR_BYTES)
        if problem == expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT and (root := self._next_root(place)):
            return root
        cause = self._explain(problem, place, at_end)
        start = self._damaged_start_tag(place) if run.record_start is None else run.record_start
        if start is not None:
            return self._after_record(start, place, cause)
        return self._after_other_damage(run.needed_from, place, cause, at_end)

    def _next_root(self, place: int) -> int | None:
        """Where another root starts, as in a log or in files that were joined."""
        declaration = self._window.match(_DECLARATION, place)
        if declaration and declaration[0] == self._declaration:  # another might name another encoding
            self._context.prolog = None
            place += len(declaration[0])
        elif not self._window.match(START_TAG, place):
            return None
        self._context.root_follows = True
        return place

    def _damaged_start_tag(self, place: int) -> int | None:
        """Where a record starts whose own start tag holds the damage."""
        context = self._context
        for start in (self._window.last_tag(place), place):
            tag = self._window.match(START_TAG, start)
            if not tag or not (start + len(tag[0]) > place or not tag[2]):
                continue
            name = bytes(tag[1]).rpartition(b":")[2].decode(errors="replace")
            if name == context.wanted or (not context.wanted and context.record_name in ("", name)):
                context.record_name = name
                return start
        return None

    def _after_record(self, start: int, place: int, cause: str) -> int | None:
        """Report the record that starts at `start`, and find what follows it."""
        context = self._context
        line = self._window.line_at(place)
        following = self._record_ends().end_of(start, place)
        context.doubtful_until = max(context.doubtful_until, place)
        if following is None:
            following = self._window.skip_to(self._record_tag(), start + 1)
            if following is not None and (
                context.nests or not context.wanted
            ):  # it may be a part of this one
                cause += REST_UNREAD
                following = None
        self._report(line, cause)
        context.count += 1
        context.prolog = context.prolog or b""
        return following

    def _after_other_damage(self, run_start: int, place: int, cause: str, at_end: bool) -> int | None:
        """Damage between records is reported once, since it may be all that is left of one."""
        window = self._window
        context = self._context
        line = window.line_at(place)
        tag_start = window.last_tag(place + 1)
        end_tag = window.match(_END_TAG, tag_start)
        closed = bytes(end_tag[1]) if end_tag else b""
        if self._close_ancestors_inside(closed):
            if self._reported_at is None:  # otherwise that damage explains this
                self._report(line, cause)
                self._reported_at = context.count
            return tag_start
        if context.prolog is None and (not context.wanted or b"<!" in window.read(run_start, place + 2)):
            self._report(line, cause if at_end else cause + REST_UNREAD)  # the declarations are unknown
            self._reported_at = context.count
            return None
        if self._reported_at != context.count:
            self._report(line, cause)
        ends_record = closed.rpartition(b":")[2].decode(errors="replace") == context.wanted
        self._reported_at = _LEFT_BEHIND if ends_record else context.count
        del context.ancestors[limits.MAX_DEPTH :]
        return window.skip_to(_ANY_TAG if context.wanted else self._record_tag(), min(place + 1, window.end))

    def _close_ancestors_inside(self, name: bytes) -> bool:
        """Whether the end tag is that of an outer element, whose inner ones have lost theirs."""
        ancestors = self._context.ancestors
        for depth in reversed(range(len(ancestors) - 1)):
            if (tag := START_TAG.match(ancestors[depth])) and tag[1] == name:
                del ancestors[depth + 1 :]
                return True
        return False

    def _record_tag(self) -> re.Pattern[bytes]:
        return re.compile(tag_pattern((self._context.wanted or self._context.record_name).encode()))

    def _record_ends(self) -> RecordEnds:
        name = self._context.record_name
        if name not in self._ends:
            self._ends = {name: RecordEnds(self._window, name.encode())}
        return self._ends[name]

    def _is_closed(self, start: int) -> bool:
        return self._record_ends().end_of(start, self._context.doubtful_until) is not None

    def _report(self, line: int, cause: str) -> None:
        record = f", record {self._context.count + 1}" if self._context.wanted else ""
        self._context.done.append(BadRecord(f"line {line}{record}", cause))

    def _too_expanded(self, place: int) -> BadRecord:
        self._reported_at = self._context.count
        cause = (
            "the amplification by entities, attribute defaults or namespaces is past the limit of "
            f"{limits.MAX_EXPANSION} times the input"
        )
        return BadRecord(f"line {self._window.line_at(place)}", cause + REST_UNREAD, past_limit=True)

    def _explain(self, problem: str, place: int, at_end: bool) -> str:
        rest = self._window.read(place, place + _NEAR_BYTES)
        names = (match[1].decode(errors="replace") for match in _ENTITY.finditer(rest))
        if problem == expat.errors.XML_ERROR_UNDEFINED_ENTITY:
            name = next((name for name in names if name not in self._context.entities), "")
            return f"the entity &{name}; is not declared in the file, and an external DTD is never opened"
        if problem == expat.errors.XML_ERROR_EXTERNAL_ENTITY_HANDLING:
            return f"the entity &{next(names, '')}; is external, and is never opened"
        if problem == expat.errors.XML_ERROR_INVALID_TOKEN and not rest[:1].isascii():
            return "bytes that are not UTF-8 or the declared encoding; declare the right one or save as UTF-8"
        if (
            problem == expat.errors.XML_ERROR_INVALID_TOKEN
            and b"" < rest[:1] < b" "
            and not rest[:1].isspace()
        ):
            return f"invalid XML: the control character 0x{rest[0]:02X}"
        return f"the XML is cut short ({problem})" if at_end else f"invalid XML: {problem}"
