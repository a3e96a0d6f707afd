"""What is left of the limits while one mail is read. They hold for all of its parts together."""

from nbspam import limits


class Allowance:
    def __init__(self) -> None:
        self.encoded_bytes = limits.ENCODED_BYTES
        self.text_bytes = limits.TEXT_BYTES
        self.slow_format_bytes = limits.SLOW_FORMAT_BYTES
        self.tags = limits.HTML_TAGS
        self.style_characters = limits.STYLE_CHARACTERS
        self.style_steps = limits.STYLE_STEPS

    def spend_on_style(self, characters: int = 0, steps: int = 0) -> bool:
        """Whether there was enough left."""
        self.style_characters -= characters
        self.style_steps -= steps
        return self.style_characters >= 0 and self.style_steps >= 0
