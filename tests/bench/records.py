"""w2's events as files, for the scripts that time one tool at a time."""

from collections.abc import Callable
from pathlib import Path

import events
from shell import run_shell

HeaderFactory = Callable[[events.RandomFields], dict[str, str]]


def write_records(
    directory: Path, count: int, make_headers: HeaderFactory = events.make_typical_headers
) -> None:
    """Writes `count` compact records to the file `records`, and their bodies to `lines`."""
    generator = events.RandomFields()
    with (directory / "serialized").open("w") as file:
        for _, body in events.generate_events(events.format_json_line, count):
            file.write(events.format_record(make_headers(generator), body))
    run_shell("ev-cat serialized > records; ev-cat -r records > lines; rm serialized", directory)
