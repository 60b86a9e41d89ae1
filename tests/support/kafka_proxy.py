"""A loopback proxy in front of a real broker, for faults that the broker cannot be made to show."""

import contextlib
import socket
import threading


def read_frame(stream):
    return stream.read(int.from_bytes(stream.read(4), "big"))


def send_frame(connection, frame):
    connection.sendall(len(frame).to_bytes(4, "big") + frame)


def relay_requests(client, broker_port, edit_response):
    # The broker's port in a response is replaced, so that later connections use the proxy too.
    ports = [port.to_bytes(4, "big") for port in (broker_port, client.getsockname()[1])]
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        stack.enter_context(client)
        broker = stack.enter_context(socket.create_connection(("127.0.0.1", broker_port)))
        requests, responses = (stack.enter_context(end.makefile("rb")) for end in (client, broker))
        while request := read_frame(requests):
            send_frame(broker, request)
            api_key = int.from_bytes(request[:2], "big")
            if not (response := edit_response(api_key, read_frame(responses))):
                return
            send_frame(client, response.replace(*ports))


@contextlib.contextmanager
def run_kafka_proxy(broker_port, edit_response):
    """Yields the proxy's address.

    `edit_response(api_key, response)` returns the bytes to send, or None to close the connection.
    """

    def accept_clients():
        with contextlib.suppress(OSError):
            while True:
                arguments = listener.accept()[0], broker_port, edit_response
                threading.Thread(target=relay_requests, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept_clients, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
