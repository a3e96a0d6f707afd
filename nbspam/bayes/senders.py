"""What a model remembers of senders, by which some mail is good, or spam, whatever its words.

A *sender* is an address together with its proof: what the receiving server could verify. So a forgery is another
sender, which gets none of the real one's trust and cannot spoil it.

A record is the time of an event under a key: above 0 for a good one, below 0 for a bad one. The latest decides. A
sender with too little good mail to be trusted has a 0.
"""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from nbspam.bayes.data import ModelData, Rule, Table, find_value
from nbspam.mail import message as mail
from nbspam.mail.message import FAILED, PASSED, Message
from nbspam.mail.tokens import key_of

ALLOW, BLOCK, UNLIST = "allow", "block", "unlist"
# So many good messages earn trust, and each spam takes as many away.
_OFTEN_KEPT = 3
_JUNKED_TO_BLOCK = 2
# A sender has three records. Its own key is for mail that was trained on. With one bit flipped it is for the user's
# last move, and with another for the move that blocked it or lifted the block.
_BY_HAND, _BLOCKED = 1, 2
# No later event undoes this one. It is that of the user's own address, from which spam often claims to come.
_NEVER_AGAIN = -1e18
_LONG_AGO = 1.0
# At these, each address is another person. Any other domain is taken for one firm.
_PROVIDERS = """126 139 163 189 aliyun aol fastmail foxmail gmail gmx googlemail hotmail icloud live mail me msn outlook
    proton protonmail qq sina sohu web yahoo yandex yeah"""
_PUBLIC_PROVIDERS = frozenset(_PROVIDERS.split())

Contact = tuple[int, float]
"""The key of an address or a Message-ID, and when the user sent it mail."""


class Origin(NamedTuple):
    """Where and when a message came from. The keys are 0 if it has no sender."""

    sender: int = 0
    owner: int = 0
    """The firm or the person, which may have many addresses."""
    cites: Sequence[int] = ()
    """The Message-IDs that it answers."""
    date: float = _LONG_AGO


class Filed(NamedTuple):
    """A message that was trained on or taught."""

    origin: Origin
    is_spam: bool
    corrected: float | None = None
    """When, if the user did that by hand."""


def origin_of(message: Message, arrival: float | None) -> Origin:
    if not (address := mail.sender_address(message)):
        return Origin(cites=_cited(message))
    domain = mail.registered_domain(address)
    owner = address if domain.partition(".")[0] in _PUBLIC_PROVIDERS else domain
    sender = _key(address, mail.sender_proof(message))
    return Origin(sender, key_of(owner), _cited(message), _past(arrival or mail.date_of(message)))


def sending(message: Message, arrival: float | None) -> list[Contact]:
    """The contacts that a sent message makes: its recipients and its own Message-ID, unless no person meant it so."""
    sender, recipients, message_id, date = mail.envelope(message)
    names = [] if mail.is_automatic(message) else [*recipients, *[f"<{message_id}>"] * bool(message_id)]
    events = [(key_of(name), _past(date or arrival)) for name in names]
    return [*events, (key_of(sender), _NEVER_AGAIN)] if sender else events


def with_contacts(contacts: Table, events: Iterable[Contact]) -> Table:
    return Table.of(dict(sorted([*contacts.as_dict().items(), *events], key=lambda event: abs(event[1]))), "d")


def records_of(mails: Iterable[Filed], is_junk_checked: bool = True) -> Table:
    """The messages come in the order in which they were filed. Spam that nobody checked may be a filter's mistake."""
    records: dict[int, float] = {}
    kept, junked = Counter[int](), Counter[int]()
    for (sender, _, cites, date), is_spam, corrected in mails:
        if is_spam and is_junk_checked:
            # Whoever has seen one of the user's Message-IDs can cite it, so spam that does so uses it up.
            records |= dict.fromkeys(cites, _NEVER_AGAIN)
        if corrected:
            records[sender ^ _BY_HAND] = -corrected if is_spam else corrected
            kept[sender], junked[sender] = 0, junked[sender] + 1 if is_spam else 0
            if not is_spam or junked[sender] >= _JUNKED_TO_BLOCK:
                records[sender ^ _BLOCKED] = records[sender ^ _BY_HAND]
        elif is_spam and is_junk_checked:
            records[sender], kept[sender] = -date, kept[sender] - _OFTEN_KEPT
        else:
            is_after_junking = date > -records.get(sender ^ _BY_HAND, 0)
            kept[sender] += -_OFTEN_KEPT if is_spam else int(is_after_junking)
            records[sender] = date if kept[sender] >= _OFTEN_KEPT else min(records.get(sender, 0.0), 0.0)
    return Table.of({key: when for key, when in records.items() if key > _BLOCKED}, "d")


def list_entries(rules: Iterable[Rule]) -> dict[str, str]:
    """For each address and @domain that is on a list, ALLOW or BLOCK."""
    return {entry: action for entry, action in {rule.entry: rule.action for rule in rules}.items() if action != UNLIST}


def spelled(address: str) -> str:
    """With its domain in ASCII, as the lists have it."""
    name, at, domain = address.rpartition("@")
    with suppress(UnicodeError):
        return address if domain.isascii() else name + at + domain.encode("idna").decode()
    return address


class Senders:
    """The records of a model, and of its base."""

    def __init__(self, files: Sequence[ModelData]) -> None:
        """A personal model comes before its base."""
        tables = (table for file in files for table in (file.contacts, file.trained_senders, file.taught_senders))
        self._tables = [table for table in tables if len(table.keys)]
        self._listed = {entry: action for file in files[::-1] for entry, action in list_entries(file.rules).items()}
        # The textbook methods stay as the textbook has them, except for the people that the user names or writes to.
        self._judges_by_record = files[0].settings.is_calibrated

    def standing(self, message: Message) -> tuple[str, bool] | None:
        """The reason that its sender settles a message's verdict, if there is one, and whether as spam."""
        if not (self._tables or self._listed) or not message.raw_fields:
            return None
        address, proof = mail.sender_address(message), mail.sender_proof(message)
        action, entry = self._listing(address)
        if action == BLOCK:
            return f"you block {entry}", True
        # Where the address is known to come with a proof, mail without that proof may be anybody's.
        may_be_forged = proof == FAILED or (proof != PASSED and self._has_sent_good_mail(_key(address, PASSED)))
        if action == ALLOW and not may_be_forged:
            return f"you allow {entry}", False
        contact, sender = self._latest(key_of(address)), _key(address, proof)
        if contact == _NEVER_AGAIN:
            return None
        # Writing to an address says nothing of mail that bears it but comes by another way than its good mail does.
        is_usual = not may_be_forged and (proof in (PASSED, "") or self._has_sent_good_mail(sender))
        wrote_at = max(contact, 0) if is_usual else 0
        filed, by_hand = self._latest(sender), self._latest(sender ^ _BY_HAND)
        junked_at, blocked_at = -min(filed, by_hand, contact, 0), -self._latest(sender ^ _BLOCKED)
        if self._judges_by_record and blocked_at > wrote_at:
            return "from a sender whom you have junked twice", True
        if self._judges_by_record and by_hand > 0:
            return "from a sender whom you have rescued", False
        if proof == FAILED:
            return None
        if wrote_at and wrote_at >= junked_at:
            return "from someone you write to", False
        if self._judges_by_record and filed > junked_at:
            return "from a sender whose mail you keep", False
        if not junked_at and any(self._latest(key) > 0 for key in _cited(message)):
            return "a reply to your mail", False
        return None

    def _listing(self, address: str) -> tuple[str, str]:
        """The entry that is closest to the address wins: the address, its domain, and then each domain above that."""
        if not self._listed:
            return "", ""
        address = spelled(address)
        labels = address.rpartition("@")[2].split(".")
        entries = [address, *("@" + ".".join(labels[start:]) for start in range(len(labels)))]
        return next(((self._listed[entry], entry) for entry in entries if entry in self._listed), ("", ""))

    def _has_sent_good_mail(self, sender: int) -> bool:
        times = (find_value(*table, key) for table in self._tables for key in (sender, sender ^ _BY_HAND))
        return any(when is not None and when >= 0 for when in times)

    def _latest(self, key: int) -> float:
        times: list[float] = [find_value(*table, key) or 0.0 for table in self._tables]
        return max(times, key=abs, default=0.0)


def _key(address: str, proof: str) -> int:
    return key_of(f"{address} {proof}")


def _cited(message: Message) -> list[int]:
    return [key_of(f"<{id}>") for id in mail.replies_to(message)]


def _past(date: float | None) -> float:
    """A date in the future would win over all that the user does until then."""
    return date if date and _LONG_AGO < date < time.time() + 86_400 else _LONG_AGO
