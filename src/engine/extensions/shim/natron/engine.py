"""The conversation with natron's engine: one line of JSON for each message. Either side may ask while it is asked."""

import os
import select
import socket
import threading
import time
from typing import Any, BinaryIO, Callable, Dict, List, Optional

from natron import codec, errors

Message = Dict[str, Any]
SECONDS_TO_EXIT = 1


class Engine:
    connection: socket.socket
    reader: BinaryIO
    handle: Callable[[Message], Message]

    def __init__(self) -> None:
        self.pid = os.getpid()
        # Salt's `__context__`, whose `retcode` is the job's.
        self.context: Dict[Any, Any] = {}
        # Each is called with every message that arrives, and adds to every one that leaves.
        self.on_receive: List[Callable[[Message], None]] = []
        self.on_send: List[Callable[[Message], None]] = []
        # A module's own threads take turns to ask.
        self._turn, self._sending = threading.RLock(), threading.Lock()

    def serve(self) -> None:
        threading.Thread(target=self._exit_when_abandoned, daemon=True).start()
        self._turn.acquire()
        while True:
            request = self._receive()
            if request is None:
                return
            self._turn.release()
            try:
                reply = self.handle(request)
            finally:
                self._turn.acquire()
            self.send(reply)

    def ask(self, question: str, **details: Any) -> Any:
        if os.getpid() != self.pid:
            raise RuntimeError("a forked process cannot reach natron's functions")
        with self._turn:
            self.send(dict(details, ask=question))
            while True:
                message = self._receive()
                if message is None:
                    os._exit(1)
                if "do" not in message:
                    break
                self.send(self.handle(message))
        if "error" in message:
            raise errors.exception_for(message["error"])
        return message["value"]

    def log(self, level: str, text: str) -> None:
        self._write({"log": level, "text": text})

    def send(self, message: Message) -> None:
        retcode = self.context.get("retcode") or 0
        message["retcode"] = int(retcode) if isinstance(retcode, int) else 1
        for add in self.on_send:
            add(message)
        self._write(message)

    def _write(self, message: Message) -> None:
        if os.getpid() == self.pid:
            line = codec.encode(message)
            with self._sending:
                self.connection.sendall(line)

    def _receive(self) -> Optional[Message]:
        line = self.reader.readline()
        if not line:
            return None
        message: Message = codec.decode(line)
        if message["retcode"] or "retcode" in self.context:
            self.context["retcode"] = message["retcode"]
        for note in self.on_receive:
            note(message)
        return message

    def _exit_when_abandoned(self) -> None:
        """A module that hangs must not outlive its job."""
        hangup = select.poll()
        hangup.register(self.connection, select.POLLHUP)
        hangup.poll()
        time.sleep(SECONDS_TO_EXIT)
        os._exit(1)


engine = Engine()
ask = engine.ask
