"""matplotlib, set up for any text and saved by suffix."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nbspam.errors import UnavailableError, UsageError, WriteError
from nbspam.report.plain import complain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BASE_FONT = "DejaVu Sans"
_CHINESE_FONTS = (
    "Noto Sans CJK",
    "Source Han Sans",
    "WenQuanYi",
    "PingFang",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "SimHei",
)
_DOTS_PER_INCH = 120


def class_colours(classes: int, spam: int | None) -> list[str]:
    """The same in every picture: spam is orange, and the first other class blue."""
    others = iter([f"C{number}" for number in range(2 * classes + 1) if spam is None or number % 10 != 1])
    return ["C1" if number == spam else next(others) for number in range(classes)]


def check_target(path: str) -> None:
    """Refuse before the work is done, not after."""
    if not path.lower().endswith((".png", ".svg")):
        raise UsageError(f"a picture's name must end in .png or .svg, and {path} does not.")
    if not find_spec("matplotlib"):
        raise UnavailableError("--plot needs matplotlib. Install the [plot] extra, or run: pip install matplotlib")


@contextmanager
def picture(path: str, size: tuple[float, float], texts: Iterable[str]) -> Iterator["Figure"]:
    """Yield a figure and then save it. `texts` are the labels that its fonts must cover."""
    # matplotlib logs its font cache and an unwritable home, and warns of each missing glyph.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib
    from matplotlib.figure import Figure

    with (
        matplotlib.rc_context({"font.family": _fonts("".join(texts)), "text.parse_math": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        try:
            figure.savefig(path, dpi=_DOTS_PER_INCH)
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror or error}.") from error


def _fonts(text: str) -> list[str]:
    from matplotlib import font_manager

    if not any("\u2e80" <= char <= "\u9fff" for char in text):
        return [_BASE_FONT]
    # The system's files are searched, since matplotlib's cache does not learn of a font that is installed later.
    for file in sorted(font_manager.findSystemFonts()):
        try:
            name = font_manager.get_font(file).family_name
        except (OSError, RuntimeError):
            continue
        if name.startswith(_CHINESE_FONTS):
            font_manager.fontManager.addfont(file)
            return [_BASE_FONT, name]
    complain("the picture's Chinese labels need a font. Install Noto Sans CJK (fonts-noto-cjk on Debian).")
    return [_BASE_FONT]
