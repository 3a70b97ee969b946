"""Quality on BSDS500, which needs its data. Speed is left to the benchmarks."""

import numpy as np
from scipy.io import loadmat

from slic_cli import segment
from slic_cli.regions.metrics import score
from tests.support import assert_promises, data_folder, load


def test_bsds500():
    folder, rows = data_folder("bsds500"), []
    for path in sorted((folder / "images").glob("*.jpg")):
        truths = [one["Segmentation"][0, 0] for one in loadmat(folder / "truth" / f"{path.stem}.mat")["groundTruth"][0]]
        result = segment(load(path))
        assert_promises(result.labels, 300)
        rows.append(score(result.regions, load(path), truths))
    mean = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    assert mean["undersegmentation_error"] <= 0.082
    assert mean["boundary_recall"] >= 0.808
    assert mean["explained_variation"] >= 0.848
    assert mean["contour_density"] <= 0.220
