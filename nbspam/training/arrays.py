"""A text model's state to and from the members of an npz file."""

from itertools import pairwise
from typing import Any

import numpy as np

from nbspam.model.archive import Archive
from nbspam.model.header import make_header, read_header
from nbspam.model.matrix import Array
from nbspam.training import methods
from nbspam.training.lexicon import LexiconTable, build_table
from nbspam.training.state import Correction, State
from nbspam.training.tally import Ledger, Tally
from nbspam.training.vocabulary import Vocabulary


def to_arrays(state: State, *, with_lexicon: bool = True) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the members, with the weights and tables that classifying reads in place."""
    settings, classes, tally, lexicon = state.settings, state.classes, state.tally, state.lexicon
    if not lexicon.total and (state.user_dict or (with_lexicon and state.vocabulary.knows_chinese())):
        lexicon = build_table(state.user_dict)
    header = make_header(settings, classes)
    header["scoring"] = methods.scoring(settings, classes, tally)._asdict()
    header["lexicon_total"] = lexicon.total
    taught = sorted(state.taught()) if settings.method == "weighted" else []
    fits = tally.counts.dtype == np.uint32 or tally.counts.max(initial=0) < 2**32
    return header, {
        "keys": state.vocabulary.keys,
        "weights": methods.weights(settings, tally),
        "lexicon_keys": lexicon.keys,
        "lexicon_counts": lexicon.counts,
        "taught_digests": np.array([correction.digest for correction in taught], np.uint64),
        "taught_classes": np.array([classes.index(correction.label or "") for correction in taught], np.int32),
        "tokens": state.vocabulary.text,
        "families": state.vocabulary.families,
        "counts": tally.counts.astype(np.uint32, copy=False) if fits else tally.counts,
        "calibration": tally.calibration,
        "user_dict": np.frombuffer(state.user_dict.encode(), np.uint8),
        **{f"message_{name}": column for name, column in tally.ledger._asdict().items()},
        **_correction_arrays(state),
    }


def from_archive(archive: Archive) -> State:
    archive.check()
    settings, classes = read_header(archive.header, archive.name)
    array = archive.array
    ledger = Ledger(*(array(f"message_{name}") for name in Ledger._fields))
    return State(
        settings,
        classes,
        Vocabulary(array("keys"), array("families"), array("tokens")),
        Tally(array("counts"), ledger, array("calibration")),
        _corrections(archive, classes),
        array("user_dict").tobytes().decode(),
        LexiconTable(array("lexicon_keys"), array("lexicon_counts"), archive.header["lexicon_total"]),
    )


def _correction_arrays(state: State) -> dict[str, Array]:
    numbers = {None: -1} | {name: number for number, name in enumerate(state.classes)}
    corrections = state.corrections
    return {
        "correction_digests": np.array([correction.digest for correction in corrections], np.uint64),
        "correction_classes": np.array([numbers[correction.label] for correction in corrections], np.int32),
        "correction_times": np.array([correction.time for correction in corrections], np.float64),
        "correction_offsets": np.cumsum([0, *(len(correction.packed) for correction in corrections)]),
        "correction_messages": np.frombuffer(b"".join(correction.packed for correction in corrections), np.uint8),
    }


def _corrections(archive: Archive, classes: list[str]) -> list[Correction]:
    digests, numbers, times, offsets = (
        archive.array(f"correction_{name}").tolist() for name in ("digests", "classes", "times", "offsets")
    )
    packed = archive.members["correction_messages"].whole()
    labels = (classes[number] if number >= 0 else None for number in numbers)
    return list(map(Correction, digests, labels, times, (bytes(packed[start:end]) for start, end in pairwise(offsets))))
