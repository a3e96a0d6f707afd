"""Gmail's export, Google Takeout: one mbox, in which a header field gives each message's folders as labels."""

import re

from nbspam.sources.roles import Role, role_of, strongest

_LABELS = b"X-Gmail-Labels:"
_NEAR_TOP = 2**14


def is_takeout(head: bytes) -> bool:
    head = head.replace(b"\r", b"\n")
    return b"\nX-GM-THRID:" in head or b"\n" + _LABELS in head


def labelled_role(raw: bytes) -> tuple[Role, str]:
    """The role that a message's labels give it, and the label that decides."""
    start = raw.find(_LABELS, 0, _NEAR_TOP)
    above = b"\n" + raw[: max(start, 0)]
    if start < 0 or not above.endswith(b"\n") or b"\n\n" in above or b"\n\r\n" in above:
        return Role.KEPT, ""
    value = re.split(rb"\n(?![ \t])", raw[start + len(_LABELS) : start + _NEAR_TOP], maxsplit=1)[0]
    labels = {role_of(label, "/"): label for label in _split(value.decode(errors="replace"))}
    # Google puts the field on top. One below a Received field is the sender's, who must not pass for the user.
    if b"\nreceived:" in above.lower():
        labels.pop(Role.SENT, None)
    role = strongest(labels)
    return role, labels.get(role, "")


def _split(value: str) -> list[str]:
    import csv

    value = " ".join(value.split())
    if "=?" in value:
        from email.policy import default

        value = " ".join(default.header_factory("X-Gmail-Labels", value).split())
    return [label.strip() for label in next(csv.reader([value], skipinitialspace=True), [])]
