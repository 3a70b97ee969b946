"""Redraws the manual's pictures: python docs/images/draw.py seeding_by_Clements_Engelhardt.jpg

That photograph is in Debian's package lomiri-wallpapers-16.04.
"""

import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import segmentation

from slic_cli import segment

HERE = Path(__file__).parent
CAPTION, GAP = 28, 6


def sample(name):
    return iio.imread(HERE.parent.parent / "sample_images" / name)


def strip(name, panels):
    height, width = next(iter(panels.values())).shape[:2]
    sheet = Image.new("RGB", (len(panels) * (width + GAP) - GAP, height + CAPTION), "white")
    for index, (caption, picture) in enumerate(panels.items()):
        left = index * (width + GAP)
        sheet.paste(Image.fromarray(picture), (left, 0))
        ImageDraw.Draw(sheet).text((left + 2, height + 3), caption, "black", ImageFont.load_default(18))
    sheet.save(HERE / name, quality=85, subsampling=0)


cat, coffee, astronaut = sample("chelsea.png"), sample("coffee.png"), sample("astronaut.png")
result = segment(coffee)
strip("headline.jpg", {"overlay": result.overlay(), "mean": result.mean_image()})
strip("compactness.jpg", {f"-m {m}": segment(cat, 150, m).overlay() for m in (3, 10, 60)})
spaces = ("lab", "rgb", "hsv", "gray")
strip("spaces.jpg", {space: segment(astronaut[:, 60:420], 80, color_space=space).mosaic() for space in spaces})
strip(
    "default.jpg",
    {
        "default": result.overlay(),
        "--follow-detail": segment(coffee, follow_detail=True).overlay(),
        "--exact": segment(coffee, exact=True).overlay(),
    },
)

large, crop = iio.imread(sys.argv[1]), np.s_[1560:2060, 1330:1750]
maps = {
    "default": segment(large).labels,
    "--exact": segment(large, exact=True).labels,
    "scikit-image": segmentation.slic(large, 300),
}
borders = {name: segmentation.find_boundaries(labels[crop])[..., None] for name, labels in maps.items()}
strip("close.jpg", {name: np.where(border, np.uint8(255), large[crop]) for name, border in borders.items()})
