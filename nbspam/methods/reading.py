"""Read and tokenise a labelled corpus once, on every core, and choose the messages that count."""

from collections.abc import Iterable

import numpy as np

from nbspam.errors import DataError
from nbspam.methods.batch import Batch
from nbspam.methods.corpus import Corpus, Entry, first_fault
from nbspam.methods.indexing import Chunks, Indexed, index
from nbspam.methods.interface import Reading
from nbspam.methods.lexicon import make_segmenter
from nbspam.methods.text import TextMethod
from nbspam.model import aliases, contacts, journal
from nbspam.model.classes import name_classes, spam_name
from nbspam.model.text_model import TextModel
from nbspam.model.verdict import BEYOND_DOUBT
from nbspam.sources.chunks import chunks
from nbspam.sources.item import EMPTY, Item, Skipped
from nbspam.text import envelope
from nbspam.text.message import Message, is_empty, read_item
from nbspam.workers import ordered_map

UNCONFIRMED = "filed by nbspam and not confirmed"

# The rarest tokens of a huge corpus go before it is weighed, but enough stay for the bound to choose by usefulness.
_TOKENS_PER_KEPT = 1.5


def read_corpus(method: TextMethod, items: Iterable[Item | Skipped], reading: Reading) -> Corpus:
    segmenter = reading.like.segmenter if isinstance(reading.like, TextModel) else make_segmenter(reading.user_dict)
    segmenter.warm()
    tokenize, groups = (
        (method.tokens_to_score, method.scored_groups) if reading.to_score else (method.tokens, method.groups)
    )

    def read_chunk(chunk: list[Item | Skipped]) -> tuple[list[Entry], list[Skipped], Indexed]:
        messages, unread = read_messages(chunk)
        indexed = index((tokenize(message, segmenter) for _, message in messages), groups)
        return [_entry(item, message, reading) for item, message in messages], unread, indexed

    entries, skipped, indexed = [], [], Chunks()
    for more_entries, more_skipped, chunk in ordered_map(read_chunk, chunks(items), reading.jobs):
        entries += more_entries
        skipped += more_skipped
        indexed.add(chunk)
        if reading.progress:
            reading.progress(len(more_entries) + len(more_skipped))

    names = name_classes(entry.label for entry in entries)
    entries = [entry._replace(label=names[entry.label]) for entry in entries]
    reasons = _reasons_to_skip(entries, method.settings.spam_label)
    skipped += [Skipped(entry.source, reason) for entry, reason in zip(entries, reasons, strict=True) if reason]
    if all(reasons):
        why = f" Each is {reasons[0]}." if reasons else first_fault(skipped)
        raise DataError(f"the corpus has no message that can be used.{why}")
    # A stored model must be shown every token, however rare.
    most_tokens = None if reading.like else int(_TOKENS_PER_KEPT * method.settings.max_tokens)
    matrix, vocabulary = indexed.join(np.array([not reason for reason in reasons]), most_tokens)
    entries = [entry for entry, reason in zip(entries, reasons, strict=True) if not reason]
    numbers = {name: number for number, name in enumerate(sorted({entry.label for entry in entries}))}
    digests = np.array([entry.digest for entry in entries], np.uint64)
    batch = Batch.of(matrix, digests, np.array([numbers[entry.label] for entry in entries]))
    return Corpus(method, reading, segmenter, list(numbers), batch, vocabulary, entries, skipped)


def read_messages(items: Iterable[Item | Skipped]) -> tuple[list[tuple[Item, Message]], list[Skipped]]:
    """Parse what can be learned, and say why the rest cannot."""
    messages, skipped = [], []
    for item in items:
        message = read_item(item)
        if isinstance(message, Skipped):
            skipped.append(message)
        elif is_empty(message):
            skipped.append(Skipped(item.source, EMPTY))
        elif isinstance(item, Item):
            messages.append((item, message))
    return messages, skipped


def _entry(item: Item, message: Message, reading: Reading) -> Entry:
    stamped = envelope.filed_log_odds(message)
    return Entry(
        item.source,
        item.label,
        item.arrival,
        message.identity,
        aliases=aliases.aliases_of(message),
        sender=envelope.sender_address(message),
        subject=journal.title(message),
        is_row=isinstance(item.content, str),
        is_unconfirmed=message.identity in reading.unconfirmed or (stamped is not None and stamped < BEYOND_DOUBT),
        is_forged=envelope.fails_dmarc(message),
        sending=contacts.sending(message, item.arrival) if item.is_sent else (),
    )


def _reasons_to_skip(entries: list[Entry], spam_label: str | None) -> list[str]:
    """Mail counts once, and not at all if its labels disagree. Every row of a table counts.

    Mail that nbspam filed in doubt lies in Junk only because the model said so. Learning it would harden a mistake.
    """
    spam = spam_name(sorted({entry.label for entry in entries}), spam_label)
    reasons = [UNCONFIRMED if entry.is_unconfirmed and entry.label == spam else "" for entry in entries]
    copies: dict[int, list[int]] = {}
    for position, entry in enumerate(entries):
        if not entry.is_row and not reasons[position]:
            copies.setdefault(entry.digest, []).append(position)
    for positions in (positions for positions in copies.values() if len(positions) > 1):
        agree = len({entries[position].label for position in positions}) == 1
        for position in positions[agree:]:
            reasons[position] = "a duplicate" if agree else "under two labels"
    return reasons
