"""Tokens for how a mail is built, which still tell when it has hardly any words."""

from collections.abc import Collection

from nbspam.text import addresses

# Under a country's domain, these are registries, as in example.com.cn.
_REGISTRIES = frozenset({"ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"})


def layout(field: dict[str, str], sender: str, hidden_characters: int, images: int, link_hosts: Collection[str]) -> str:
    tokens = [f"hidden:{_bucket(hidden_characters)}", f"images:{_bucket(images)}", f"links:{_bucket(len(link_hosts))}"]
    if not sender:
        return " ".join(tokens)
    home = _domain(sender)
    if link_hosts:
        at_home = {_domain(host) == home for host in set(link_hosts)}
        tokens.append("links:" + ("mixed" if len(at_home) == 2 else _whose(at_home.pop())))
    for name in ("return-path", "reply-to"):
        if name in field:
            tokens.append(f"{name}:{_whose(_domain(addresses.sole_address(field[name])) == home)}")
    return " ".join(tokens)


def _bucket(count: int) -> int:
    """The count, rounded down to a power of two."""
    return 1 << count.bit_length() >> 1


def _whose(is_senders: bool) -> str:
    return "same-domain" if is_senders else "other-domain"


def _domain(host_or_address: str) -> list[str]:
    """The labels that its owner registered, near enough: a miss only changes one token."""
    labels = host_or_address.rpartition("@")[2].rstrip(".").split(".")
    return labels[-3:] if len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES else labels[-2:]
