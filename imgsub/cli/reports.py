"""What every command says about a piece of work, and its exit status."""

import time
from dataclasses import dataclass, field
from typing import Any

from imgsub.cli import console
from imgsub.cli.call import Call
from imgsub.cli.targets import FAILURES

INTERRUPTED = 130
#: What ends work early, and leaves the part that is done.
STOPS = (*FAILURES, KeyboardInterrupt)


@dataclass
class Report:
    """`record` is for --json, and `line` for people. Without a line the work has failed."""

    record: dict[str, Any]
    line: str = ""

    def say(self, call: Call) -> None:
        if self.line and not (call.quiet or call.as_json):
            console.say(self.line)

    def conclude(self, call: Call, stop: BaseException | None) -> int:
        """Report on a command's only piece of work, which `stop` ended early. Return the status."""
        self.say(call)
        if call.as_json:
            console.say_json([self.record])
        return INTERRUPTED if isinstance(stop, KeyboardInterrupt) else int(stop is not None)


@dataclass(frozen=True)
class Stopwatch:
    """It starts with a piece of work, and makes the report if there is an output."""

    _start: float = field(default_factory=time.perf_counter)

    def report(self, route: str, summary: str, record: dict[str, Any]) -> Report:
        seconds = round(time.perf_counter() - self._start, 3)
        return Report(record | {"seconds": seconds}, f"{route}: {summary} ({seconds:.1f} s)")
