"""One module for each log of a service or a shell."""

from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import NamedTuple

from backtrail_ingest.logs.artifacts.formats import journal, journal_file, wtmp, wtmpdb
from backtrail_ingest.logs.artifacts.formats.access_log import AccessLog
from backtrail_ingest.logs.artifacts.formats.alerts import Alerts
from backtrail_ingest.logs.artifacts.formats.caddy import Caddy
from backtrail_ingest.logs.artifacts.formats.error_log import ErrorLog
from backtrail_ingest.logs.artifacts.formats.history import ShellHistory
from backtrail_ingest.logs.artifacts.formats.kubernetes import KubernetesAudit
from backtrail_ingest.logs.artifacts.formats.syslog import Dnsmasq, SudoLog, Syslog
from backtrail_ingest.logs.artifacts.formats.zeek import Zeek
from backtrail_ingest.logs.formats.base import Format


class Converter(NamedTuple):
    """Turns a file whose records are no lines into lines that one of the formats reads."""

    recognises: Callable[[bytes, str], bool]  # by the file's first bytes and its path
    lines: Callable[[BufferedReader], Iterator[bytes]]


FORMATS: tuple[type[Format], ...] = (
    ShellHistory,
    Syslog,
    Dnsmasq,
    SudoLog,
    journal.Journal,
    wtmp.Wtmp,
    Zeek,
    KubernetesAudit,
    ErrorLog,
    AccessLog,
    Caddy,
    Alerts,
)

CONVERTERS = (
    Converter(journal.is_export, journal.export_lines),
    Converter(wtmp.is_binary, wtmp.dumped_lines),
    Converter(wtmpdb.is_database, wtmpdb.dumped_lines),
    Converter(journal_file.is_journal_file, journal_file.entry_lines),
    Converter(journal.is_verbose, journal.verbose_lines),
)
