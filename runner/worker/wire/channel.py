"""The control channel: JSON messages and raw bytes over a socket, so stdout is free for noise."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any

from . import messages

_LENGTH = struct.Struct("!I")
# Names the class of a message. Each end has the classes under another package name.
_TAG = "$"


def _tagged(message: object) -> dict[str, Any]:
    return {_TAG: type(message).__name__, **vars(message)}


def _untagged(fields: dict[str, Any]) -> Any:
    return getattr(messages, fields.pop(_TAG))(**fields) if _TAG in fields else fields


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.payload: list[memoryview] = []  # Bytes to follow the next message.

    def send(self, message: object) -> None:
        data = json.dumps(message, default=_tagged).encode()
        self.socket.sendall(_LENGTH.pack(len(data)) + data)
        while self.payload:
            self.socket.sendall(self.payload.pop(0))

    def receive(self) -> Any:
        header = bytearray(_LENGTH.size)
        self.read_into(memoryview(header))
        body = bytearray(_LENGTH.unpack(header)[0])
        self.read_into(memoryview(body))
        return json.loads(body, object_hook=_untagged)

    def read_into(self, memory: memoryview) -> None:
        while memory.nbytes:
            received = self.socket.recv_into(memory)
            if not received:
                raise EOFError
            memory = memory[received:]
