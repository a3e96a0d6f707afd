"""python -m benchmarks CORPORA [PART...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks import accuracy, lost, mailbox, methods, scale, situations, speed
from benchmarks.corpora import ALL, LATER, modern_mail, unpack

PARTS = {
    "lost": lambda corpora, folder: lost.run(corpora, modern_mail(Path(sys.argv[1]), folder), folder),
    "accuracy": accuracy.run,
    "situations": situations.run,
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
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as folder:
        corpora = unpack(Path(sys.argv[1]), Path(scratch), "corpora.tar.xz", ALL)
        if part in ("lost", "accuracy"):
            corpora |= unpack(Path(sys.argv[1]), Path(scratch), "untouched.tar.xz", LATER)
        PARTS[part](corpora, Path(folder))
