"""Bounds on input, all well above what real mail has. docs/messages.md states them for users."""

# Past one of these a message is refused.
MESSAGE_BYTES = 64 * 2**20
HEADER_BYTES = 2 * 2**20
MIME_DEPTH = 50
MIME_PARTS = 2_000

# Past one of these the rest goes unread.
FIELD_BYTES = 4_000
ENCODED_BYTES = 16 * 2**20
"""All parts that are read, as they were sent. Signed mail and HTML may have pictures inside."""
TEXT_BYTES = 4 * 2**20
ATTACHED_TEXT_BYTES = 2**20
SLOW_FORMAT_BYTES = 2**19
"""Calendars, winmail.dat and RTF together, whose libraries are slow."""
TEXT_CHARACTERS = 100_000

# Past one of these the rest of the HTML is doubtful.
HTML_TAGS = 250_000
STYLE_CHARACTERS = 2**19
STYLE_STEPS = 50_000
"""Selectors, elements of a new look, and the times that a selector is tried on one, together."""

# For each process of the server.
REQUEST_SECONDS = 30
CONNECTIONS = 256
BUFFERED_BYTES = 256 * 2**20
PERSONAL_MODEL_BYTES = 256 * 2**20


class Allowance:
    def __init__(self) -> None:
        self.encoded_bytes = ENCODED_BYTES
        self.text_bytes = TEXT_BYTES
        self.slow_format_bytes = SLOW_FORMAT_BYTES
        self.tags = HTML_TAGS
        self.style_characters = STYLE_CHARACTERS
        self.style_steps = STYLE_STEPS

    def spend_on_style(self, characters: int = 0, steps: int = 0) -> bool:
        """Whether there was enough left."""
        self.style_characters -= characters
        self.style_steps -= steps
        return self.style_characters >= 0 and self.style_steps >= 0
