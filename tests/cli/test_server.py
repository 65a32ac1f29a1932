import socket

from backtrail_cli.server import bind


def test_an_answers_body_does_not_wait_for_its_headers_to_be_acknowledged():
    with bind("127.0.0.1:0") as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
