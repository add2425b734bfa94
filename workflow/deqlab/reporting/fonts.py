"""Fonts for the characters that the default one lacks."""

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text


def add_fallbacks(figure: Figure) -> None:
    """Give each text the installed fonts that its characters need."""
    default = get_font(findfont(FontProperties())).get_charmap()
    for text in figure.findobj(Text):
        if missing := set(map(ord, text.get_text().replace("\n", ""))) - default.keys():
            text.set_fontfamily([*text.get_fontfamily(), *_families_with(missing)])


def _families_with(characters: set[int]) -> list[str]:
    families = []
    upright = {font.name: font.fname for font in fontManager.ttflist if font.style == "normal"}
    for name in sorted(upright, key=lambda name: ("Sans" not in name, name)):
        # Matplotlib's last resort has a box for every character.
        if characters and not name.startswith("Last Resort"):
            covered = characters & get_font(upright[name]).get_charmap().keys()
            families += [name] * bool(covered)
            characters = characters - covered
    return families
