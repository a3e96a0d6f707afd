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
HTML_TAGS = 20_000
HTML_DEPTH = 500
HTML_ATTRIBUTES = 1_000
"""Of one tag."""
HTML_COPIED_BYTES = 2**28
"""What the parser might copy for elements that are left open."""

# Past one of these all of the HTML is doubtful.
STYLE_CHARACTERS = 2**19
STYLE_RULES = 10_000
STYLE_STEPS = 200_000_000
"""The work of matching the rules, at worst. A step is about one character compared."""

# For each process of the server.
REQUEST_SECONDS = 30
CONNECTIONS = 256
BUFFERED_BYTES = 256 * 2**20
PERSONAL_MODEL_BYTES = 256 * 2**20
