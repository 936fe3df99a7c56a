"""The name and colour of the company that runs Hookpost, and readable colours derived from it."""

from typing import NamedTuple

# On a colour above this relative luminance, black text has a better contrast than white text, by
# the formula of WCAG.
_BLACK_TEXT_ABOVE_LUMINANCE = 0.179
# A colour with at least this luminance has a contrast of 3:1 with the dashboard's dark backgrounds.
_MIN_LUMINANCE_ON_DARK = 0.14


class Brand(NamedTuple):
    name: str
    color: str  # like #4353d9

    @property
    def text_color(self) -> str:
        """Black or white, whichever is easier to read on the brand's colour."""
        return "#000" if _luminance(self.color) > _BLACK_TEXT_ABOVE_LUMINANCE else "#fff"

    def for_dark_pages(self) -> "Brand":
        """Return the brand with just enough white mixed into its colour to show on a dark page."""
        channels = bytes.fromhex(self.color[1:])
        mixes = (
            "#" + bytes(value + (255 - value) * percent // 100 for value in channels).hex()
            for percent in range(101)
        )
        return Brand(self.name, next(m for m in mixes if _luminance(m) >= _MIN_LUMINANCE_ON_DARK))


def _luminance(color: str) -> float:
    """Return the relative luminance of a colour, from 0 for black to 1 for white."""
    channels = (byte / 255 for byte in bytes.fromhex(color[1:]))
    red, green, blue = (float(((channel + 0.055) / 1.055) ** 2.4) for channel in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
