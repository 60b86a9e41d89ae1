"""Input records and staging checks that the hdfs-bucket tests share."""

from harness import find_paths, format_record


def format_event(body, millis=1781481600000, **headers):
    return format_record(body, timestamp=str(millis), **headers)


def count_staged_bytes(directory="out/_runnel/open"):
    return sum(path.stat().st_size for path in find_paths(directory, "[0-9]") if path.is_file())
