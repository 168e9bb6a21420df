"""Keeps one broken TLS connection from closing a process's others. Dask can preload this module.

After a write to a peer that has gone, Python leaves the error in OpenSSL's queue for the thread,
and the next read on any connection raises it (python/cpython#148594). Dask then drops a healthy
worker or client.
"""

import functools
import ssl
from contextlib import suppress
from typing import Any

from tornado.iostream import SSLIOStream


@functools.cache
def mend() -> None:
    """Empty the queue whenever a stream closes, as one does after any error."""
    close, context = SSLIOStream.close, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def close_and_forget(stream: SSLIOStream, exc_info: Any = False) -> None:
        with suppress(ssl.SSLError):
            context.set_ciphers("none")  # which fails, and is the public way to empty it
        close(stream, exc_info)

    SSLIOStream.close = close_and_forget  # type: ignore[method-assign, assignment]


def dask_setup(server: Any) -> None:
    """What Dask calls in a scheduler, nanny or worker that preloads this."""
    mend()
