import numpy as np
import pytest
from skimage import measure

from slic_cli import segment
from slic_cli.regions.tally import FOR_MERGING
from tests.regions.maps import in_windows
from tests.support import ball, disc, leak, photo


@pytest.mark.parametrize("start", [0, 1])
def test_levels_are_exact_connected_and_nested(start):
    image = photo(step=2)
    valid = ball(image.shape[:2], (80, 120))
    fine = segment(image, 200, mask=valid, start_label=start)
    table, finer = fine.features(coarser=(50, 7)), fine.labels
    for count in (50, 7):
        labels = fine.coarser_labels(count, (50, 7))
        assert count == measure.label(labels, background=start - 1, connectivity=1).max()
        assert np.array_equal(labels >= start, valid)
        assert np.array_equal(table[f"parent_{count}"][fine.labels[valid] - start], labels[valid])
        assert len(set(zip(finer[valid], labels[valid], strict=True))) == len(np.unique(finer[valid]))
        finer = labels
    coarse = fine.coarser(50)
    assert np.array_equal(coarse.labels, fine.coarser_labels(50, (50, 7)))
    assert np.allclose(coarse.centers, np.c_[coarse.features()["row"], coarse.features()["col"]])
    assert len(coarse.coarser(3).polygons()) == 3


def test_merging_keeps_an_edge():
    fine = segment(disc(), 150)
    assert leak(fine.coarser(12).labels) <= 10
    with pytest.raises(ValueError, match="at most the 150"):
        fine.coarser(151)


def test_islands_never_leave_the_main_area_undivided():
    valid = ball((96, 96), (40, 40))
    valid[0, :60:2] = True
    coarse = segment(disc(), 100, mask=valid).coarser(20)
    assert (len(np.unique(coarse.labels[1:][valid[1:]])), coarse.count) == (15, 45)


def test_windows_merge_alike(tmp_path):
    fine = segment(photo(step=3), 90)
    parents = in_windows(tmp_path, fine, FOR_MERGING, size=64, coarser=20).sections.parents(0)["20"]
    assert np.array_equal(parents[fine.labels], fine.coarser(20).labels)
