"""Working through a batch, here or on a cluster, and reporting on each input."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from imgsub.cli import console
from imgsub.cli.batch import Batch, Outcome
from imgsub.cli.call import quieten_codecs
from imgsub.cli.chunked import Finished, Size, size_of
from imgsub.cli.reports import Report, Stopwatch
from imgsub.cli.targets import FAILURES, cause_of, identity_of
from imgsub.files.formats import TIFF, format_of_content
from imgsub.scale.pools import Pool, ThisProcess, WorkersLostError

#: Takes an input and its title.
Process = Callable[[Path, str], Outcome]
#: Like `Process`, for an input that is worked on in chunks.
ChunkedProcess = Callable[[Pool, Path, str], Outcome]


class _Item(NamedTuple):
    source: Path
    title: str
    members: frozenset[Path]
    size: Size


@dataclass
class _Report(Report):
    """What became of one input."""

    #: True if the same command may well succeed later, as after a full disk.
    may_pass: bool = False
    stderr: list[str] = field(default_factory=list)  # of a worker

    @classmethod
    def of_earlier(cls, record: dict[str, Any]) -> "_Report":
        line = f"{record['input']} -> {record['output']}: finished by an earlier run"
        return cls(record | {"finished_earlier": True}, line)

    @classmethod
    def of_failure(cls, source: Path, error: BaseException) -> "_Report":
        may_pass = not isinstance(error, ValueError | FileNotFoundError | PermissionError)
        return cls({"input": str(source), "error": cause_of(error)}, may_pass=may_pass)


def run_batch(batch: Batch, process: Process, chunked: ChunkedProcess | None = None) -> int:
    """Process every input, past failures, and return the exit status."""
    call, reports, said = batch.call, dict[Path, _Report](), set[str]()
    try:
        with call.pool() as pool:
            batch.journal.begin(force=call.force)
            for source, report in _reports(batch, process, chunked, pool):
                reports[source] = report
                console.repeat([line for line in report.stderr if line not in said])
                said.update(report.stderr)
                if "error" in report.record:
                    console.complain(f"{source}: {report.record['error']}")
                report.say(call)
    except WorkersLostError as error:
        console.complain(f"{cause_of(error)}; the same command goes on from the finished work")
        lost = (source for source in batch.sources if source not in reports)
        reports |= {source: _Report.of_failure(source, error) for source in lost}
    finally:
        if call.as_json:
            console.say_json([reports[each].record for each in batch.sources if each in reports])
    if not any(report.may_pass for report in reports.values()):
        # A cluster's journal stays, so that a folder that grows can be run again and again.
        (batch.journal.end if call.has_cluster else batch.journal.remove)()
    return int(any("error" in report.record for report in reports.values()))


def _reports(
    batch: Batch, process: Process, chunked: ChunkedProcess | None, pool: Pool
) -> Iterator[tuple[Path, _Report]]:
    """Without a cluster, in order. With one, small inputs side by side, and then large ones."""
    wholes: dict[object, Path] = {}  # by the identities of the files of multi-file pictures
    small, large, count = list[_Item](), list[_Item](), len(batch.sources)
    attempt = partial(_attempt, batch, process, chunked)
    for number, source in enumerate(batch.sources, 1):
        if whole := wholes.get(identity_of(source)):
            record = {"input": str(source), "part_of": str(whole)}
            yield source, _Report(record, f"{source}: read as part of {whole}")
            continue
        members = _member_files(source)
        wholes |= dict.fromkeys(filter(None, map(identity_of, members)), source)
        batch.protect(members)
        title = source.name + (f" ({number}/{count})" if count > 1 else "")
        item = _Item(source, title, members, size_of(source, batch) if chunked else Size.WHOLE)
        if not batch.call.has_cluster:
            yield source, attempt(pool, item)
        else:
            (large if item.size is Size.LARGE else small).append(item)
    if small:
        for item, report in pool.map(partial(_on_worker, attempt), small, _crashed):
            yield item.source, report
    for item in large:
        yield item.source, attempt(pool, item)


def _on_worker(attempt: Callable[[Pool, _Item], _Report], item: _Item) -> _Report:
    quieten_codecs()
    with redirect_stderr(io.StringIO()) as stderr:
        report = attempt(ThisProcess(), item)
    return replace(report, stderr=stderr.getvalue().splitlines())


def _crashed(item: _Item, error: OSError) -> _Report:
    return _Report.of_failure(item.source, error)


def _attempt(
    batch: Batch, process: Process, chunked: ChunkedProcess | None, pool: Pool, item: _Item
) -> _Report:
    stopwatch, source = Stopwatch(), item.source
    if chunked and item.size is not Size.WHOLE:
        process = partial(chunked, pool)
    try:
        with batch.working_on(source, item.members) as entry, console.noting_warnings() as noted:
            if record := entry.finished():
                return _Report.of_earlier(record)
            outcome = process(source, item.title)
            record = {"input": str(source), "output": str(outcome.output), **outcome.details}
            route = f"{source} -> {outcome.output}"
            report = stopwatch.report(route, outcome.summary, record | {"warnings": noted})
            entry.finish(report.record)
    except Finished as finished:
        return _Report.of_earlier({"input": str(source), "output": str(finished.target)})
    except WorkersLostError:
        raise
    except FAILURES as error:
        return _Report.of_failure(source, error)
    return _Report(report.record, report.line)


def _member_files(source: Path) -> frozenset[Path]:
    with suppress(Exception):  # reading it will name the damage
        if source.is_file() and format_of_content(source) is TIFF:
            from imgsub.files.tiff import read_members

            return read_members(source)
    return frozenset()
