"""What a correction stores of a mail, so that a later version can read it again."""

from nbspam import limits
from nbspam.text import stamps
from nbspam.text.mail import as_sent, open_mail

# Whatever is cut ends a line, and what is left of that line must not turn into a boundary.
_GAP = b"[cut]\n"


def kept(raw: bytes) -> bytes:
    """The mail without what is not read: the bodies of attachments that are not text, and text past the limits.

    It reads as `raw` does, but may have another identity.
    """
    sent = as_sent(raw)
    stamp = b"".join(f"{name}:{value}\n".encode("latin-1") for name, value in stamps.own_fields(raw))
    mail = open_mail(sent)
    if mail is None:
        return raw if len(raw) <= limits.TEXT_BYTES else stamp + sent[: limits.TEXT_BYTES]
    cuts = sorted(
        (start, end) for data, start, end in mail.content.unread if data is mail.data and end - start > len(_GAP)
    )
    if not cuts:
        return raw
    pieces, at = [stamp], 0
    for start, end in cuts:
        pieces += [mail.data[at:start], _GAP]
        at = end
    return b"".join([*pieces, mail.data[at:]])
