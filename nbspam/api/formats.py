"""Either kind of model, to and from either format."""

import io
from typing import Any, BinaryIO

import numpy as np

from nbspam.errors import UsageError
from nbspam.gaussian.model import GaussianModel
from nbspam.model.archive import Archive, write_archive
from nbspam.model.classifier import Model
from nbspam.model.jsonfile import write_document
from nbspam.training import arrays, document
from nbspam.training.state import State

Knowledge = State | GaussianModel


def format_of(path: str) -> str:
    suffix = path.rpartition(".")[2].lower()
    if suffix not in ("npz", "json"):
        raise UsageError(f"a model's name must end in .npz or .json, and {path} does not.")
    return suffix


def write(file: BinaryIO, knowledge: Knowledge, form: str) -> None:
    if isinstance(knowledge, State):
        if form == "json":
            write_document(file, document.to_document(knowledge))
        else:
            write_archive(file, *arrays.to_arrays(knowledge))
    elif form == "json":
        write_document(file, knowledge.to_header() | {"rows": [f"{row:016x}" for row in knowledge.digests.tolist()]})
    else:
        write_archive(file, knowledge.to_header(), {"rows": knowledge.digests})


def from_archive(archive: Archive) -> Knowledge:
    if archive.header["settings"]["method"] != "gaussian":
        return arrays.from_archive(archive)
    return GaussianModel.from_header(archive.header, archive.array("rows"), archive.name)


def from_document(values: dict[str, Any], name: str) -> Knowledge:
    if values["settings"]["method"] != "gaussian":
        return document.from_document(values, name)
    return GaussianModel.from_header(values, np.array([int(row, 16) for row in values["rows"]], np.uint64), name)


def text_model(state: State, name: str) -> Model:
    """Make ready to classify, without a file."""
    file = io.BytesIO()
    # In a process that has come this far, rjieba is quicker to load than the lexicon is to build.
    write_archive(file, *arrays.to_arrays(state, with_lexicon=False))
    return Model(Archive(file.getvalue(), name))
