"""Two network namespaces, joined by a link with a delay and a rate.

Whole packets cross it, so TCP behaves as on a real one.
"""

import fcntl
import multiprocessing
import os
import select
import struct
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from benchmarks.system import install, output_of

NEAR_ADDRESS, FAR_ADDRESS = "192.0.2.1", "192.0.2.2"
TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001
MTU = 1500
QUEUE_SECONDS = 0.25
"""A packet that would wait longer for the line is dropped."""


@dataclass(frozen=True)
class Link:
    round_trip: float
    bits_per_second: float

    def __str__(self) -> str:
        return f"{self.round_trip * 1000:g} ms, {self.bits_per_second / 1e6:g} Mbit/s"


@dataclass(frozen=True)
class Ends:
    """Each is the start of a command that runs at that end."""

    near: list[str]
    far: list[str]


def carry(link: Link, source: int, sink: int) -> None:
    on_the_way: deque[tuple[float, bytes]] = deque()
    line_free = 0.0
    while True:
        wait = max(on_the_way[0][0] - time.monotonic(), 0) if on_the_way else None
        if select.select([source], [], [], wait)[0]:
            packet, now = os.read(source, MTU), time.monotonic()
            if line_free - now < QUEUE_SECONDS:
                line_free = max(line_free, now) + len(packet) * 8 / link.bits_per_second
                on_the_way.append((line_free + link.round_trip / 2, packet))
        while on_the_way and on_the_way[0][0] <= time.monotonic():
            os.write(sink, on_the_way.popleft()[1])


def make_end(cleanup: ExitStack, name: str, address: str) -> int:
    """A namespace with one interface of the same name. Returns the other side of that."""
    output_of(["ip", "netns", "add", name])
    cleanup.callback(output_of, ["ip", "netns", "delete", name])
    device = os.open("/dev/net/tun", os.O_RDWR)
    cleanup.callback(os.close, device)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), TUN_WITHOUT_HEADER))
    output_of(["ip", "link", "set", name, "netns", name])
    output_of(["ip", "-n", name, "address", "add", f"{address}/24", "dev", name])
    output_of(["ip", "-n", name, "link", "set", name, "mtu", str(MTU), "txqueuelen", "10000", "up"])
    output_of(["ip", "-n", name, "link", "set", "lo", "up"])
    return device


@contextmanager
def laid(link: Link) -> Iterator[Ends]:
    install("iproute2:ip")
    names = f"near{os.getpid()}", f"far{os.getpid()}"
    with ExitStack() as cleanup:
        near, far = make_end(cleanup, names[0], NEAR_ADDRESS), make_end(cleanup, names[1], FAR_ADDRESS)
        for source, sink in [(near, far), (far, near)]:
            carrier = multiprocessing.get_context("fork").Process(target=carry, args=(link, source, sink), daemon=True)
            carrier.start()
            cleanup.callback(carrier.join)
            cleanup.callback(carrier.kill)
            # A real link does not wait for the cores that the hosts keep busy.
            os.setpriority(os.PRIO_PROCESS, carrier.pid or 0, -20)
        yield Ends(*(["nsenter", f"--net=/run/netns/{name}"] for name in names))
