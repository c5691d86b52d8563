"""Thousands of simulated minions, each with its own id, key and two connections. It needs Salt's venv.

    simulated_minions.py PORT COUNT PKI_DIR PREFIX

It accepts their keys in PKI_DIR and prints `ready`. After a line on stdin they sign in, fetch their pillar and announce
their start, and it prints `in` and the number of connections. Until stdin ends they then answer every job with True.
Where the limit on open files forbids two connections each, minions share them.
"""

import asyncio
import base64
import hmac
import itertools
import math
import os
import resource
import sys
import time
from pathlib import Path
from typing import Any

import msgpack  # type: ignore[import-not-found]
from cryptography.hazmat.primitives import ciphers, hashes, serialization  # type: ignore[import-not-found]
from cryptography.hazmat.primitives.asymmetric import padding, rsa  # type: ignore[import-not-found]

EXPONENT = 65537
TOKEN_BLOCK = int.from_bytes(b"\x6b" + b"\xbb" * 249 + b"\xbasalt\xcc")
OAEP = padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None)
PREFIX = b"pickle::"
SHARED_REQUESTERS = 1000
# What the master keeps back from its connections, and a few more.
SPARE_FILES = 2100


def unpack(data: bytes) -> Any:  # noqa: ANN401
    return msgpack.unpackb(data)


class Crypticle:
    def __init__(self, key_string: bytes) -> None:
        key = base64.b64decode(key_string)
        self.aes, self.mac_key = ciphers.algorithms.AES(key[:24]), key[24:]

    def seal(self, plain: bytes) -> bytes:
        iv, fill = os.urandom(16), 16 - len(plain) % 16
        sealed: bytes = iv + ciphers.Cipher(self.aes, ciphers.modes.CBC(iv)).encryptor().update(
            plain + bytes([fill]) * fill
        )
        return sealed + hmac.digest(self.mac_key, sealed, "sha256")

    def open(self, sealed: bytes) -> bytes | None:
        if hmac.digest(self.mac_key, sealed[:-32], "sha256") != sealed[-32:]:
            return None
        plain: bytes = ciphers.Cipher(self.aes, ciphers.modes.CBC(sealed[:16])).decryptor().update(sealed[16:-32])
        return plain[len(PREFIX) : -plain[-1]]


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer, self.turn = reader, writer, asyncio.Lock()

    @classmethod
    async def open(cls, port: int, kind: bytes) -> "Connection":
        self = cls(*await asyncio.open_connection("127.0.0.1", port))
        greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL".ljust(64, b"\0")
        self.writer.write(greeting + b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03" + kind)
        await self.reader.readexactly(64)
        await self.receive()
        return self

    async def receive(self) -> bytes:
        """The last frame of the next message."""
        while True:
            flags, length = await self.reader.readexactly(2)
            if flags & 2:
                length = int.from_bytes(bytes([length]) + await self.reader.readexactly(7))
            body = await self.reader.readexactly(length)
            if not flags & 1:
                return body

    async def ask(self, message: dict[str, object]) -> Any:  # noqa: ANN401
        body = msgpack.packb(message | {"version": 3})
        async with self.turn:
            self.writer.write(b"\x01\0\x02" + len(body).to_bytes(8) + body)
            return unpack(await self.receive())


class Minion:
    def __init__(self, name: str, primes: tuple[tuple[int, int], ...], master_pem: bytes) -> None:
        """Each prime comes with its share of the token."""
        (p, token_p), (q, token_q) = primes
        d, q_inverse = pow(EXPONENT, -1, math.lcm(p - 1, q - 1)), pow(q, -1, p)
        public = rsa.RSAPublicNumbers(EXPONENT, p * q)
        numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), q_inverse, public)
        self.name, self.key = name, numbers.private_key(unsafe_skip_rsa_key_validation=True)
        self.token = (token_q + q * (q_inverse * (token_p - token_q) % p)).to_bytes(256)
        form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        self.pem = self.key.public_key().public_bytes(*form).decode()
        self.master = serialization.load_pem_public_key(master_pem)

    def verify(self, signature: bytes, data: bytes) -> None:
        self.master.verify(signature, data, padding.PKCS1v15(), hashes.SHA1())

    async def sign_in(self) -> None:
        nonce, token = os.urandom(16).hex(), self.master.encrypt(base64.b64encode(os.urandom(56)), OAEP)
        load = {"cmd": "_auth", "id": self.name, "nonce": nonce, "pub": self.pem.strip(), "token": token}
        reply = await self.requests.ask({"enc": "clear", "load": load})
        self.verify(reply["sig"], reply["load"])
        welcome = unpack(reply["load"])
        self.publish_key, self.session_key = (Crypticle(self.key.decrypt(welcome[k], OAEP)) for k in ("aes", "session"))

    async def ask(self, command: str, load: dict[str, object]) -> Any:  # noqa: ANN401
        proof = {"id": self.name, "nonce": os.urandom(16).hex(), "ts": int(time.time()), "tok": self.token}
        sealed = self.session_key.seal(PREFIX + msgpack.packb(load | proof | {"cmd": command}))
        reply = await self.requests.ask({"enc": "aes", "id": self.name, "load": sealed})
        if isinstance(reply, str):
            raise RuntimeError(f"{self.name}: {command}: {reply}")
        return reply

    async def start(self, requests: Connection) -> None:
        self.requests = requests
        await self.sign_in()
        reply = await self.ask("_pillar", {"grains": {"os": "Debian"}, "ver": "2"})
        signed = unpack(Crypticle(self.key.decrypt(reply["key"], OAEP)).open(reply["pillar"]) or b"")
        self.verify(signed["sig"], signed["data"])
        await self.ask("_minion_event", {"tag": f"salt/minion/{self.name}/start", "data": "started"})

    async def answer(self, publish: dict[str, bytes]) -> None:
        self.verify(publish["sig"], publish["load"])
        if (plain := self.publish_key.open(publish["load"])) is None:
            await self.sign_in()
            plain = self.publish_key.open(publish["load"])
        job = unpack(plain or b"")
        if job["tgt"] == "*":
            await self.ask("_return", {"jid": job["jid"], "fun": job["fun"], "return": True, "retcode": 0})


async def serve(jobs: Connection, minions: list[Minion]) -> None:
    jobs.writer.write(b"\0\x01\x01")
    while True:
        publish = unpack(await jobs.receive())
        for minion in minions:
            await minion.answer(publish)


def make_minions(count: int, pki_dir: Path, prefix: str) -> list[Minion]:
    """Pairs from a hundred primes make 5,000 different keys in seconds. They are good for nothing else."""
    primes: list[tuple[int, int]] = []
    while math.comb(len(primes), 2) < count:
        numbers = rsa.generate_private_key(EXPONENT, 2048).private_numbers()
        primes += [(n, pow(TOKEN_BLOCK, pow(EXPONENT, -1, n - 1), n)) for n in (numbers.p, numbers.q)]
    pairs, master_pem = itertools.combinations(primes, 2), (pki_dir / "master.pub").read_bytes()
    minions = [Minion(f"{prefix}{index}", next(pairs), master_pem) for index in range(count)]
    for minion in minions:
        (pki_dir / "minions" / minion.name).write_text(minion.pem)
    return minions


async def main(port: int, minions: list[Minion]) -> None:
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.readline)
    count, room = len(minions), resource.getrlimit(resource.RLIMIT_NOFILE)[0] - SPARE_FILES
    asking = count if 2 * count <= room else SHARED_REQUESTERS
    listening = min(count, room - asking)
    requesters = await asyncio.gather(*(Connection.open(port, b"REQ") for _ in range(asking)))
    await asyncio.gather(*(minion.start(requesters[index % asking]) for index, minion in enumerate(minions)))
    subscribers = await asyncio.gather(*(Connection.open(port + 1, b"SUB") for _ in range(listening)))
    serving = asyncio.gather(*(serve(jobs, minions[index::listening]) for index, jobs in enumerate(subscribers)))
    print("in", asking + listening, flush=True)
    serving.add_done_callback(lambda ended: print(f"a simulated minion failed: {ended.exception()!r}", file=sys.stderr))
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    asyncio.run(main(int(sys.argv[1]), make_minions(int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])))
