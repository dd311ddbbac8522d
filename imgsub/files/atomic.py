"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def atomic_write(path: Path, *, overwrite: bool, sync: bool = True) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` if the block ends without an exception.

    With `sync` it waits for the disk, which is too slow for a file a frame.
    """
    # Not `tempfile`, whose files only their owner can read.
    temporary = path.with_name(f".imgsub-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if not overwrite and os.path.lexists(path):
            raise FileExistsError(f"{path} already exists")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
