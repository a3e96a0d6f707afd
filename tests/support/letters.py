"""Made-up mail of a few kinds, each with words of its own."""

import random
from itertools import count

_WORDS = {
    "work": "invoice quarter colleague deadline roadmap hiring budget slides minutes office contract planning",
    "scam": "jackpot winnings viagra bitcoin inheritance refinance rolex singles miracle riches unclaimed wire",
    "club": "choir rehearsal concert soprano hymn tickets chapel anthem conductor programme tenor recital",
    "shop": "sandals jacket outlet clearance denim scarf boots wardrobe coupon linen sweater catalogue",
}


class Letters:
    def __init__(self):
        self._numbers = count()

    def one(self, *kinds, sender=None, fields=""):
        """Unless a sender is given, each has one of its own."""
        number = next(self._numbers)
        words = random.Random(number).choices([word for kind in kinds for word in _WORDS[kind].split()], k=34)
        return (
            f"{fields}Received: by mx.example id {number}\nFrom: {sender or f'p{number}@host{number}.example'}\n"
            f"To: me@home.example\nMessage-ID: <{number}@letters.example>\nSubject: {' '.join(words[:4])}\n\n"
            f"{' '.join(words[4:])}\n"
        ).encode()

    def many(self, number, *kinds, **details):
        return [self.one(*kinds, **details) for _ in range(number)]
