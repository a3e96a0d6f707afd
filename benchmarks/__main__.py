"""python -m benchmarks CORPORA [PART...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks import accuracy, mailbox, methods, robustness, scale, speed
from benchmarks.corpora import unpack

PARTS = {
    "accuracy": accuracy,
    "robustness": robustness,
    "methods": methods,
    "speed": speed,
    "scale": scale,
    "mailbox": mailbox,
}

if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
    sys.exit(f"usage: {__doc__}\nThe parts are {', '.join(PARTS)}.")
with tempfile.TemporaryDirectory() as scratch:
    corpora = unpack(Path(sys.argv[1]), Path(scratch))
    for name in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name].run(corpora, Path(folder))
