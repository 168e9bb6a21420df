"""One broken TLS connection must not close another."""

import asyncio
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from processes import tls_settings
from tornado.iostream import SSLIOStream, StreamClosedError

from dprep import tls


def connected(folder):
    server, client = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    server.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    client.load_verify_locations(folder / "cert.pem")
    client.check_hostname = False
    near, far = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(client.wrap_socket, far)
        return server.wrap_socket(near, server_side=True), other.result()


def test_a_write_to_a_peer_that_has_gone_spoils_no_other_read(tmp_path):
    tls_settings(tmp_path)
    (broken, gone), (healthy, peer) = connected(tmp_path), connected(tmp_path)
    tls.mend()

    async def write():
        stream = SSLIOStream(broken)
        await stream.wait_for_handshake()
        gone.close()
        with pytest.raises(StreamClosedError):
            await stream.write(b"lost")

    asyncio.run(write())
    with healthy, peer, pytest.raises(ssl.SSLWantReadError):
        healthy.setblocking(False)
        healthy.recv(1)
