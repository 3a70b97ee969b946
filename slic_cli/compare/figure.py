"""Labelled panels: the original, then for each setting a row of mean colours and a row of borders."""

import os
from collections import defaultdict

from PIL import Image, ImageDraw, ImageFont

from slic_cli.compare.text import describe_setting
from slic_cli.errors import RunError, SettingError
from slic_cli.preview import fitted_size, middle, scaled, with_borders
from slic_cli.regions.labelled import LabelledImage
from slic_cli.settings import Settings

_PANEL, _CAPTION, _GAP = 480, 26, 8
_EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".pdf")
_Panel = tuple[str, Image.Image]


class Figure:
    def __init__(self, path: str) -> None:
        if not path.lower().endswith(_EXTENSIONS):
            raise SettingError("figure", f"must end in one of {', '.join(_EXTENSIONS)}")
        self._path = path
        self._original: Image.Image | None = None
        self._panels: dict[Settings, dict[str, tuple[_Panel, _Panel]]] = defaultdict(dict)

    def add(self, settings: Settings, method: str, result: LabelledImage) -> None:
        axes, size = result.labels.ndim, fitted_size(result.labels.shape, _PANEL)
        self._original = scaled(middle(result.original(), axes), size)
        caption = f"{method}: {describe_setting(settings.n_segments, settings.size, settings.compactness)}"
        self._panels[settings][method] = (
            (f"{caption}, mean colours", scaled(middle(result.mean_image(), axes), size)),
            (
                f"{caption}, {result.count} superpixels",
                with_borders(self._original, middle(result.labels, axes)),
            ),
        )

    def save(self) -> None:
        assert self._original is not None
        rows = [row for methods in self._panels.values() for row in zip(*methods.values(), strict=True)]
        width, height = _PANEL + _GAP, self._original.height + _CAPTION + _GAP
        sheet = Image.new("RGB", (_GAP + width * (1 + len(rows[0])), _GAP + height * len(rows)), "white")
        draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
        placed = [(0, 0, ("original", self._original))]
        placed += [(row, column, panel) for row, panels in enumerate(rows) for column, panel in enumerate(panels, 1)]
        for row, column, (caption, picture) in placed:
            left, top = _GAP + column * width, _GAP + row * height
            draw.text((left, top + 2), caption, fill="black", font=font)
            sheet.paste(picture, (left, top + _CAPTION))
        try:
            os.makedirs(os.path.dirname(self._path) or ".", exist_ok=True)
            sheet.save(self._path)
        except OSError as error:
            raise RunError(f"cannot write {self._path}: {error.strerror or error}") from error
