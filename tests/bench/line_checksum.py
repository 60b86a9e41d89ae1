"""Compare groups of lines without regard to order, in constant memory."""

from dataclasses import dataclass
from hashlib import blake2b

from errors import BenchmarkError


@dataclass(slots=True)
class LineChecksum:
    count: int = 0
    digest: int = 0  # A sum, because with XOR a duplicated line would cancel itself.

    def add_line(self, line: bytes) -> None:
        self.count += 1
        self.digest += int.from_bytes(blake2b(line, digest_size=8).digest())


def compare_checksums(
    kind: str, expected: dict[str, LineChecksum], actual: dict[str, LineChecksum]
) -> None:
    """Raises unless each group (a directory or a client) has exactly the expected lines."""
    mismatches = []
    for group in sorted(expected.keys() | actual.keys()):
        expected_checksum, actual_checksum = expected.get(group, LineChecksum()), actual.get(
            group, LineChecksum()
        )
        if actual_checksum.count != expected_checksum.count:
            mismatches.append(
                f"{kind} {group!r} has {actual_checksum.count} events"
                f" instead of {expected_checksum.count}"
            )
        elif actual_checksum.digest != expected_checksum.digest:
            mismatches.append(f"{kind} {group!r} has the expected count but a different digest")
    if mismatches:
        raise BenchmarkError(
            f"wrong output in {len(mismatches)} {kind} group(s): " + "; ".join(mismatches[:3])
        )
