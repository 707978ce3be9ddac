"""Refuse every connection and look-up except loopback, in the tests and in every process that they start."""

import sys


def refuse_network(event, args):
    if event == "socket.connect" and isinstance(args[1], tuple):
        name = args[1][0]
    elif event in {"socket.getaddrinfo", "socket.gethostbyname"}:
        name = args[0]
    else:
        return
    if name not in {None, "", "localhost", "127.0.0.1", "::1"}:
        print(f"NETWORK CALL: {name}", file=sys.stderr)
        raise SystemExit(f"network call to {name}")  # not an Exception, which Ultralytics would swallow


sys.addaudithook(refuse_network)
