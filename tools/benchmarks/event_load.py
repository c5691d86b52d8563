"""Fires events at a master, ours or Salt's, and waits for its reactions. It runs in Salt's venv.

event_load.py SOCK_DIR latency COUNT    prints the seconds from each event to the return of its job
event_load.py SOCK_DIR flood SECONDS    fires 1,000 a second; prints how many reactions never came
"""

import socket
import sys
import threading
import time
from collections.abc import Iterator

import msgpack  # type: ignore[import-not-found]  # Salt's venv has it.

RATE = 1000
TIMEOUT_SECONDS = 30


def connect(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT_SECONDS)
    connection.connect(path)
    return connection


def fire(intake: socket.socket, tag: str, number: int) -> None:
    message = msgpack.packb({"head": {}, "body": tag.encode() + b"\n\n" + msgpack.packb({"number": number})})
    intake.sendall(len(message).to_bytes(4) + message)


def tags(outlet: socket.socket) -> Iterator[bytes]:
    messages = msgpack.Unpacker(raw=True)
    while data := outlet.recv(1 << 16):
        messages.feed(data)
        yield from (message[b"body"].partition(b"\n\n")[0] for message in messages)


def latency(intake: socket.socket, heard: Iterator[bytes], count: int) -> None:
    for number in range(count):
        time.sleep(0.5)
        start = time.perf_counter()
        fire(intake, "bench/job", number)
        next(tag for tag in heard if tag.startswith(b"salt/job/") and b"/ret/" in tag)
        print(time.perf_counter() - start)


def flood(intake: socket.socket, heard: Iterator[bytes], seconds: int) -> None:
    def send() -> None:
        start = time.perf_counter()
        for number in range(RATE * seconds):
            time.sleep(max(0, start + number / RATE - time.perf_counter()))
            fire(intake, "bench/echo", number)

    threading.Thread(target=send, daemon=True).start()
    awaited = {b"echo/%d" % number for number in range(RATE * seconds)}
    try:
        while awaited:
            awaited.discard(next(heard))
    finally:
        print(len(awaited))


def main(folder: str, mode: str, amount: str) -> None:
    outlet, intake = connect(f"{folder}/master_event_pub.ipc"), connect(f"{folder}/master_event_pull.ipc")
    time.sleep(0.5)
    {"latency": latency, "flood": flood}[mode](intake, tags(outlet), int(amount))


if __name__ == "__main__":
    main(*sys.argv[1:])
