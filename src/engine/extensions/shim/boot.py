"""What `python3 -c` runs. Its three standard descriptors are one socket, on which the rest of the shim arrives."""

import sys

# Whoever can write in the working folder must not be able to replace `json`.
sys.path[:] = [folder for folder in sys.path if folder]
sys.dont_write_bytecode = True

import json
import os
import socket
import types

connection = socket.socket(fileno=os.dup(0), family=socket.AF_UNIX)
null = os.open(os.devnull, os.O_RDWR)
for number in range(3):
    os.dup2(null, number)
connection.sendall(b"\nnatron is ready\n")
reader = connection.makefile("rb")
sources = json.loads(reader.readline().decode())

finder = types.ModuleType("natron_finder")
exec(compile(sources["finder.py"], "<natron>/finder.py", "exec"), vars(finder))
finder.install(sources)

from natron import requests

requests.serve(connection, reader)
