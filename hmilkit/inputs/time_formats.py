"""The table of time formats beyond the standard spellings. A model stores the expressions that it uses."""

_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +"
_YEAR = r"(?P<year>\d{4})"
_MONTH = r"(?P<month>\d\d)"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})"
_DAY = r"(?P<day>\d\d?)"
_SECOND = r"(?P<second>\d\d(?:[.,]\d+)?)"
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::{_SECOND})?(?: ?(?P<half>[ap]m))?"
_OFFSET = r"(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?"
_ZONE = rf"(?: ?(?P<zone>[a-z]{{1,4}}))?(?: ?{_OFFSET})?"
_ISO_DAY = rf"{_YEAR}[-/]{_MONTH}[-/]{_DAY}"
_PACKED_DAY = rf"(?P<year>19[5-9]\d|20\d\d){_MONTH}(?P<day>\d\d)"

UNAMBIGUOUS = {
    # [05/Apr/2031:06:07:08 +0200]
    "web server": rf"\[?{_DAY}/{_MONTH_NAME}/{_YEAR}(?:[: ]{_CLOCK}{_ZONE})?\]?",
    # Sat Apr  5 06:07:08 2031, with a zone before the year in social feeds and from `date`
    "ctime": rf"\[?(?:{_WEEKDAY})?{_MONTH_NAME} +{_DAY} {_CLOCK}{_ZONE} {_YEAR}\]?",
    # Sat Apr 5 06:07:08 2031 +0200
    "git": rf"{_WEEKDAY}{_MONTH_NAME} +{_DAY} {_CLOCK} {_YEAR} {_OFFSET}",
    # Sat, 5 Apr 2031 06:07:08 CEST, or with any comment
    "mail": rf"(?:{_WEEKDAY})?{_DAY} +{_MONTH_NAME} +{_YEAR} +{_CLOCK}{_ZONE}(?: +\([^()]*\))?",
    # April 5, 2031 at 6:07 PM, and 6:07 PM - 5 Apr 2031
    "prose": rf"(?:{_WEEKDAY})?{_MONTH_NAME} {_DAY},? {_YEAR}(?: at|,)? {_CLOCK}{_ZONE}",
    "post": rf"{_CLOCK} - {_DAY} {_MONTH_NAME} {_YEAR}",
    # /Date(1933135628000+0200)/, and Date(1933135628000) of MongoDB's shell
    ".NET": rf"(?:\\?/|new )?date\((?P<milliseconds>-?\d{{1,15}})(?:{_OFFSET})?\)(?:\\?/)?",
    # ISODate("2031-04-05T06:07:08Z")
    "MongoDB": rf"isodate\([\"']{_ISO_DAY}t{_CLOCK}{_ZONE}[\"']\)",
    # 05-APR-31 06.07.08.000000 AM +02:00
    "Oracle": rf"{_DAY}-{_MONTH_NAME}-(?P<year>\d{{4}}|\d\d) (?P<hour>\d\d)\.(?P<minute>\d\d)\.{_SECOND}"
    rf"(?: (?P<half>[ap]m))?{_ZONE}",
    # 2031-04-05 06:07:08 +0200 CEST of Go, and 2031-04-05T06:07:08+02:00[Europe/Prague] of Java
    "offset and name": rf"{_ISO_DAY}[t ]{_CLOCK} ?(?:z|{_OFFSET})(?: [a-z]{{3,5}}| [+-]\d+|\[[\w/+-]+\])"
    r"(?: m=[+-][\d.]+)?",
    # 2031-04-05 06:07:08 CEST, and [2031-04-05 06:07:08]
    "log": rf"\[?{_ISO_DAY}[t _-]{_CLOCK}{_ZONE}\]?",
    # 2031:04:05 06:07:08
    "Exif": rf"{_YEAR}:{_MONTH}:{_DAY} {_CLOCK}{_ZONE}",
    # 2031-04-05_06-07-08, and 2031-04-05-06.07.08.000000 of Db2
    "file name": rf"{_ISO_DAY}[t _-](?P<hour>\d\d)[-.](?P<minute>\d\d)[-.]{_SECOND}{_ZONE}",
}
"""Each names one instant, and could hardly be anything else."""

YEARLESS = {
    # Apr  5 06:07:08
    "syslog": rf"(?:{_WEEKDAY})?{_MONTH_NAME} +{_DAY} {_CLOCK}{_ZONE}",
    # 04-05 06:07:08.123 of Android, 0405 06:07:08.123 of glog, and 04/05-06:07:08.123 of Snort
    "short log": rf"{_MONTH}[-/]?(?P<day>\d\d)[ -]{_CLOCK}",
    # 06:07:08
    "time of day": rf"{_CLOCK}(?:z|{_OFFSET})?",
}

DOUBTFUL = {
    # 20310405, and 20310405060708Z of LDAP
    "packed": rf"{_PACKED_DAY}(?:[ _-]?(?P<hour>\d\d)(?P<minute>\d\d){_SECOND}?(?:z|{_OFFSET})?)?",
    # 2031-04
    "month": rf"(?P<year>19\d\d|20\d\d)-{_MONTH}",
}
"""These could as well be codes."""

FORMATS = UNAMBIGUOUS | YEARLESS | DOUBTFUL

EPOCHS = {
    "epoch seconds": (1, 0),
    "epoch milliseconds": (10**3, 0),
    "epoch microseconds": (10**6, 0),
    ".NET ticks": (10**7, -62_135_596_800),
    "epoch nanoseconds": (10**9, 0),
    "Windows file times": (10**7, -11_644_473_600),
}
"""Times as numbers: how many make a second, and the time of 0 in seconds since 1970."""
