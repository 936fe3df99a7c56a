"""The operator's colour, and the text that can be read on it."""

from typing import NamedTuple

# Above this relative luminance, black has the better contrast by WCAG's formula.
_LIGHT = 0.179
# From this luminance on, a colour has a contrast of 3 to 1 with the dashboard's dark backgrounds.
_VISIBLE_IN_THE_DARK = 0.14


class Brand(NamedTuple):
    name: str
    color: str  # like #4353d9

    @property
    def text_color(self) -> str:
        return "#000" if _luminance(self.color) > _LIGHT else "#fff"

    def for_dark_pages(self) -> "Brand":
        """With as much white mixed into its colour as makes that visible on a dark page."""
        channels = bytes.fromhex(self.color[1:])
        mixes = (
            "#" + bytes(value + (255 - value) * percent // 100 for value in channels).hex()
            for percent in range(101)
        )
        return Brand(self.name, next(m for m in mixes if _luminance(m) >= _VISIBLE_IN_THE_DARK))


def _luminance(color: str) -> float:
    channels = (byte / 255 for byte in bytes.fromhex(color[1:]))
    red, green, blue = (float(((channel + 0.055) / 1.055) ** 2.4) for channel in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
