"""Quality on BSDS500, which needs its data. Speed is left to the benchmarks."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.io import loadmat

from slic_cli import segment
from slic_cli.regions.metrics import pieces_of, score
from tests.support import assert_promises, data_folder, load

AT_MOST = {
    False: {"undersegmentation_error": 0.082, "size_variation": 0.43, "largest": 2.6},
    True: {"undersegmentation_error": 0.076, "size_variation": 1, "largest": 6},
}
AT_LEAST = {
    False: {"boundary_recall": 0.765, "explained_variation": 0.843, "compactness": 0.37, "flat_compactness": 0.44},
    True: {"boundary_recall": 0.81, "explained_variation": 0.855, "compactness": 0.29},
}


@pytest.fixture(scope="module")
def bsds():
    folder = data_folder("bsds500")
    return [
        (
            load(path),
            [one["Segmentation"][0, 0] for one in loadmat(folder / "truth" / f"{path.stem}.mat")["groundTruth"][0]],
        )
        for path in sorted((folder / "images").glob("*.jpg"))
    ]


def regularity(image, labels):
    """The largest superpixel over the mean, and compactness in the third of the image that varies least."""
    regions, colors = pieces_of(labels, 0), image.astype(np.float32)
    area, roundness = regions.area[1:], 4 * np.pi * regions.area / np.maximum(regions.perimeter, 1) ** 2.0
    squares, means = (ndimage.uniform_filter(values, 45, axes=(0, 1)) for values in (colors**2, colors))
    busy = (squares - means**2).sum(axis=2)
    plain = regions.labels[busy <= np.quantile(busy, 1 / 3)]
    return {"largest": area.max() / area.mean(), "flat_compactness": roundness[plain].mean()}


@pytest.mark.parametrize("follow_detail", [False, True])
def test_bsds500(bsds, follow_detail):
    rows = []
    for image, truths in bsds:
        labels = segment(image, follow_detail=follow_detail).labels
        assert_promises(labels, 300)
        rows.append(score(pieces_of(labels, 0), image, truths) | regularity(image, labels))
    mean = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    assert {name: mean[name] for name, limit in AT_MOST[follow_detail].items() if mean[name] > limit} == {}
    assert {name: mean[name] for name, limit in AT_LEAST[follow_detail].items() if mean[name] < limit} == {}


def test_merging_finer_superpixels_is_as_accurate_as_segmenting(bsds):
    errors = [
        [
            score(pieces_of(result.labels, 0), image, truths)["undersegmentation_error"]
            for result in (segment(image, 1200).coarser(300), segment(image))
        ]
        for image, truths in bsds[::4]
    ]
    merged, direct = np.mean(errors, axis=0)
    assert merged <= direct
