"""Pre-fault the memory that a run will need.

A virtual machine may return free 2 MiB blocks to its host, and the next agent to touch them pays
for the page faults. So the memory is touched and then freed, except for one page in each MiB. A
pipe pins those pages; otherwise the kernel would compact them and free the blocks anyway.
"""

import fcntl
import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

TMPFS = Path("/dev/shm")
BLOCK_SIZE = 1 << 20


@contextmanager
def warm_memory(size: int) -> Iterator[None]:
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile(dir=TMPFS, buffering=0))
        for block_index in range(size // BLOCK_SIZE + 1):
            file.write(bytes(BLOCK_SIZE))
            if block_index % (BLOCK_SIZE // mmap.PAGESIZE) == 0:
                pipe = os.pipe()
                for descriptor in pipe:
                    stack.callback(os.close, descriptor)
                fcntl.fcntl(pipe[1], fcntl.F_SETPIPE_SZ, BLOCK_SIZE)
            os.sendfile(pipe[1], file.fileno(), block_index * BLOCK_SIZE, mmap.PAGESIZE)
        with mmap.mmap(file.fileno(), 0) as memory:
            for start in range(0, len(memory), BLOCK_SIZE):
                memory.madvise(mmap.MADV_REMOVE, start + mmap.PAGESIZE, BLOCK_SIZE - mmap.PAGESIZE)
        yield
