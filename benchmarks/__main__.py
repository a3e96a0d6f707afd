"""python -m benchmarks CORPORA [PART...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks import accuracy, mailbox, methods, robustness, scale, situations, speed
from benchmarks.corpora import ALL, UNTOUCHED, modern_mail, unpack

PARTS = {
    "untouched": accuracy.beside_the_best_peer,
    "accuracy": accuracy.run,
    "situations": situations.run,
    "robustness": robustness.run,
    "methods": methods.run,
    "mailbox": mailbox.run,
    "year": mailbox.year,
    "speed": lambda corpora, folder: speed.run(corpora, modern_mail(Path(sys.argv[1]), folder), folder),
    "scale": scale.run,
    "sort": mailbox.speed,
}

if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
    sys.exit(f"usage: {__doc__}\nThe parts are {', '.join(PARTS)}.")
for part in sys.argv[2:] or PARTS:
    needed = ("untouched.tar.xz", UNTOUCHED) if part == "untouched" else ("corpora.tar.xz", ALL)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as folder:
        PARTS[part](unpack(Path(sys.argv[1]), Path(scratch), *needed), Path(folder))
