"""Bytes to text."""

CANDIDATES = ["utf_8", "gb18030", "big5hkscs", "utf_16", "cp1252"]


def detect(sample: bytes) -> str:
    """Name the Python codec of text that carries no label."""
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=CANDIDATES).best()
    return match.encoding if match else "utf_8"


def decode(data: bytes, label: str = "") -> str:
    return data.decode(detect(data), "replace")
