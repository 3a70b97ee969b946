"""Labels may only change along with ALGORITHM_VERSION.

After raising it, store the new labels with `python -m tests.core.test_version`, and delete the old file.
"""

from pathlib import Path

import numpy as np
import pytest

from slic_cli import segment
from slic_cli.core.slic import ALGORITHM_VERSION
from tests.support import photo

STORED = Path(__file__).with_name(f"borders_of_version_{ALGORITHM_VERSION}.npz")
CAT = photo()
CASES = {
    "default": lambda: segment(CAT),
    "large cells": lambda: segment(CAT, 12),
    "small cells": lambda: segment(CAT, 1500),
    "tiny image": lambda: segment(CAT[::8, ::8], 75),
    "follow detail": lambda: segment(CAT, follow_detail=True),
    "exact": lambda: segment(CAT[::2, ::2], 80, exact=True),
    "mask": lambda: segment(CAT, 150, mask=CAT[..., 0] > 130),
    "least area": lambda: segment(CAT, min_area=200),
    "bands": lambda: segment(np.dstack([CAT, CAT[::-1]]) * np.uint16(7), 100, channel_axis=-1),
    "volume": lambda: segment(np.stack([CAT[at : at + 60, 200:270, 1] for at in range(40)]), 60, channel_axis=None),
}


@pytest.mark.parametrize("name", CASES)
def test_labels_are_those_of_this_version(name):
    with np.load(STORED) as stored:
        before = stored[name]
    # Processors round differently, which now and then moves a few pixels.
    assert (CASES[name]().borders() != before).sum() <= 0.003 * before.sum(), "labels changed: raise ALGORITHM_VERSION"


if __name__ == "__main__":
    with STORED.open("xb") as file:
        np.savez_compressed(file, **{name: case().borders() for name, case in CASES.items()})
