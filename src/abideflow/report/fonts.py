"""Fonts that are quick to embed in a PDF."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools.ttLib import TTFont
from matplotlib.font_manager import FontProperties, findfont, fontManager

# Rules for setting text, which a PDF never reads. Matplotlib parses them anew for every file, in two thirds of the
# time that embedding takes.
LAYOUT_TABLES = ("GSUB", "GPOS", "GDEF", "MATH")


@cache
def use_lean_fonts() -> TemporaryDirectory[str]:
    """From now on, figures are set in copies of their fonts without LAYOUT_TABLES. The cache keeps their folder."""
    folder = TemporaryDirectory()
    used = {Path(findfont(FontProperties(weight=weight))) for weight in ("normal", "bold")}
    for path in (path for path in used if path.suffix == ".ttf"):
        copy = Path(folder.name) / path.name
        with TTFont(path, recalcTimestamp=False) as font:
            for table in set(LAYOUT_TABLES) & set(font.keys()):
                del font[table]
            font.save(copy)
        fontManager.ttflist = [entry for entry in fontManager.ttflist if Path(entry.fname).name != path.name]
        fontManager.addfont(copy)
    return folder
