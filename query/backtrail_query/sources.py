"""The original lines behind flows, and the files that they came from."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.store import Store
from backtrail_ingest.logs.evidence.catalog import SourceFile, source_files
from backtrail_ingest.logs.evidence.source_lines import SourceReader


class SourceLineView(BaseModel):
    number: int
    text: str = Field(description="One record, which has several lines if it was indented")


class SourceView(BaseModel):
    origin: str
    file: str
    sha256: str
    lines: list[SourceLineView]


class SourceList(BaseModel):
    sources: list[SourceView]


class SourceFileView(BaseModel):
    path: str
    sha256: str = Field(description="Of the file as it was handed over, compressed or not")
    size: int
    dataset: str
    hosts: list[str]
    formats: list[str]
    archive: str | None = Field(description="The input that held the file")
    archive_sha256: str | None


class SourceFileList(BaseModel):
    files: list[SourceFileView]


def source_list(store: Store, origins: Iterable[str]) -> SourceList:
    """Returns the lines at each origin. A collector's flow has none."""
    reader = SourceReader(store.metadata)
    files = {origin: file for origin in origins if (file := reader.file_of(origin))}
    # In the order of the lines, neighbours share what has been read.
    in_order = sorted(files, key=lambda origin: (files[origin].label, int(origin.rpartition(":")[2])))
    lines = {origin: reader.lines_of(origin) for origin in in_order}
    return SourceList(
        sources=[
            SourceView(
                origin=origin,
                file=file.path,
                sha256=file.sha256,
                lines=[SourceLineView(number=line.number, text=decode_escaped(line.text)) for line in lines[origin]],
            )
            for origin, file in files.items()
        ]
    )


def files_behind(
    store: Store, origins: Iterable[str], hosts: Iterable[str] = (), span: tuple[int, int] = (0, 0)
) -> list[SourceFileView]:
    """Returns the logs that the origins name, the hosts' imported recordings, and their logs of that span of time.

    A log such as auth.log may have told who logged in, and yet be the origin of no flow.
    """
    labels, names = {origin.rpartition(":")[0] for origin in origins}, {host.lower() for host in hosts}

    def is_wanted(file: SourceFile) -> bool:
        if not file.text:
            return bool(file.hosts & names)
        own = (part for part in file.parts if part.host.lower() in names and part.first)
        return file.label in labels or any(part.first <= span[1] and span[0] <= part.last for part in own)

    wanted = filter(is_wanted, source_files(store.metadata))
    return list({(file.path, file.sha256): _file_view(file) for file in wanted}.values())


def source_file_list(store: Store, dataset: str | None = None) -> SourceFileList:
    files = source_files(store.metadata)
    return SourceFileList(files=[_file_view(file) for file in files if dataset in (None, file.dataset)])


def _file_view(file: SourceFile) -> SourceFileView:
    archive, archive_sha256 = file.archive or (None, None)
    return SourceFileView(
        path=file.path,
        sha256=file.sha256,
        size=file.size,
        dataset=file.dataset,
        hosts=sorted({part.host for part in file.parts}),
        formats=sorted({part.format for part in file.parts}),
        archive=archive,
        archive_sha256=archive_sha256,
    )
