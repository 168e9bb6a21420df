"""Decoding row groups, however long or wide, in bounded memory.

To stream a column takes about three pages of buffers, and wide tables have thousands of columns.
Those are decoded a band of columns at a time, and wait in memory or in a temporary file.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import IO, Any

from dprep.data.block import Block
from dprep.data.types import Names
from dprep.errors import writing

_PAGE_BYTES = 2**20
_WIDE = 48
_BAND_BYTES = 24 * 2**20


def decoding_bytes(columns: int, size: float, room: int) -> float:
    """What it takes, beside the blocks, to decode so many columns that come to this size."""
    if not _is_banded(columns, size, room):
        return _buffers(columns, size)
    return _BAND_BYTES + (size if size <= room else 0)


def decoded(
    reader: Any,
    groups: list[int],
    columns: Names,
    sizes: Sequence[int],
    size: float,
    room: int,
    threads: bool,
) -> Iterator[Block]:
    """These columns of some row groups, which come to about `size` bytes, in blocks of `sizes`."""
    # By position, since pyarrow takes the name "a.b" to mean a field of "a" as well.
    leaves: dict[str, list[int]] = {name: [] for name in columns}
    for position, path in enumerate(reader.column_paths):
        leaves.get(path[0], []).append(position)
    stored = sorted(filter(None, leaves.values()))

    def stream(band: Sequence[list[int]]) -> Iterator[Block]:
        positions = [*column for column in band]
        batches = reader.iter_batches(sizes[0], groups, positions, threads)
        return recut(map(Block.of, batches), sizes)

    if not _is_banded(count := sum(map(len, stored)), size, room):
        yield from stream(stored)
        return
    width = max(int(len(stored) * _BAND_BYTES / _buffers(count, size)), 1)
    with ExitStack() as stack:
        wait: Callable[[Block], Callable[[], Block]] = _in_memory
        if size > room:
            with writing(tempfile.gettempdir()):
                wait = partial(_in_file, stack.enter_context(tempfile.TemporaryFile()))
        bands = (stored[at : at + width] for at in range(0, len(stored), width))
        waiting = [list(map(wait, stream(band))) for band in bands]
        while waiting[0]:
            yield _side_by_side([band.pop(0)() for band in waiting])


def recut(blocks: Iterable[Block], sizes: Sequence[int]) -> Iterator[Block]:
    """The same rows in blocks of these sizes. Arrow ends a batch where an array would overflow."""
    blocks, held = iter(blocks), list[Block]()
    for size in sizes:
        missing = size - sum(block.rows for block in held)
        while missing > 0:
            held.append(_next(blocks))
            missing -= held[-1].rows
        held = [Block.join(held)]
        if missing:
            held = [held[0].slice(0, size), held[0].slice(size, held[0].rows)]
        yield held.pop(0)


def _next(blocks: Iterator[Block]) -> Block:
    if (block := next(blocks, None)) is None:
        raise OSError("it has fewer rows than its footer promised")
    return block


def _buffers(columns: int, size: float) -> float:
    return 3 * min(columns * _PAGE_BYTES, size)


def _is_banded(columns: int, size: float, room: int) -> bool:
    buffers = _buffers(columns, size)
    return buffers > room or (columns > _WIDE and buffers > size + _BAND_BYTES)


def _in_memory(block: Block) -> Callable[[], Block]:
    return lambda: block


def _in_file(file: IO[bytes], block: Block) -> Callable[[], Block]:
    start = file.tell()
    with writing(tempfile.gettempdir()):
        pickle.dump(block, file, 5)
        file.flush()

    def load() -> Any:
        file.seek(start)
        return pickle.load(file)

    return load


def _side_by_side(blocks: Sequence[Block]) -> Block:
    columns = {name: column for block in blocks for name, column in block.columns.items()}
    return Block(columns, blocks[0].rows)
