"""Hosts from tools/lab."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.system import TOOLS, BenchError, note, output_of


@dataclass(frozen=True)
class Lab:
    name: str
    folder: Path
    """Also a Salt config dir, whose roster has all the hosts."""
    hosts: list[str]

    @property
    def ssh_config(self) -> Path:
        """For `ssh -F`: each host by its name, with the roster's key and OpenSSH's defaults."""
        return self.folder / "ssh_config"

    @property
    def environment(self) -> dict[str, str]:
        return {"PATH": os.defpath, "HOME": str(self.folder), "LANG": "C.UTF-8", "PYTHONWARNINGS": "ignore"}

    def sh(self, host: str, script: str) -> str:
        """Runs a script inside a host, not through SSH."""
        return output_of([TOOLS / "lab", "sh", self.name, host.removeprefix(self.name), "sh", "-ec", script])


@contextmanager
def started(
    count: int,
    port: int,
    kind: str = "debian",
    packages: str = "",
    shown: Path | None = None,
    starter: Sequence[str] = (),
) -> Iterator[Lab]:
    """Hosts on the `count` ports after `port`, with further Debian `packages`, and a folder of ours that is `shown`.

    They share the network of the command that `starter` begins.
    """
    name = "bench" + str(os.getpid()).translate(str.maketrans("0123456789", "abcdefghij"))
    ports = {f"{name}{index}": port + index for index in range(1, count + 1)}
    for host_port in ports.values():
        require_free(host_port)
    note(f"Starting {count} hosts")
    try:
        variables = ["env", f"LAB_PACKAGES={packages}", f"LAB_BIND={shown or ''}"]
        folder = output_of([*starter, *variables, TOOLS / "lab", "up", name, str(count), str(port), kind])
        lab = Lab(name, Path(folder), list(ports))
        shared = f"HostName 127.0.0.1\nUser root\nBatchMode yes\nIdentityFile {lab.folder}/key\n"
        shared += f"UserKnownHostsFile {lab.folder}/known_hosts\n"
        lab.ssh_config.write_text(shared + "".join(f"Host {host}\nPort {ports[host]}\n" for host in ports))
        yield lab
    finally:
        output_of([TOOLS / "lab", "down", name])


def require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise BenchError(f"port {port} is not free ({error.strerror}); choose others with --port") from error
