"""The control channel: JSON messages and raw bytes over a socket, so stdout is free for noise."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any

_LENGTH = struct.Struct("!I")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, message: dict[str, Any]) -> None:
        data = json.dumps(message).encode()
        self.socket.sendall(_LENGTH.pack(len(data)) + data)

    def receive(self) -> dict[str, Any]:
        header = bytearray(_LENGTH.size)
        self.read_into(memoryview(header))
        body = bytearray(_LENGTH.unpack(header)[0])
        self.read_into(memoryview(body))
        return dict(json.loads(body))

    def read_into(self, memory: memoryview) -> None:
        while memory.nbytes:
            received = self.socket.recv_into(memory)
            if not received:
                raise EOFError
            memory = memory[received:]
