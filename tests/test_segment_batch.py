import numpy as np
import pytest

from slic_cli import segment, segment_batch
from tests.support import ball, photo

IMAGES = np.stack([photo()[top : top + 32, 200:232] for top in range(0, 240, 20)])


def assert_same(batch, alone):
    assert len(batch) == len(alone)
    for together, one in zip(batch, alone, strict=True):
        assert np.array_equal(together.labels, one.labels)
        assert np.array_equal(together.centers, one.centers)
        assert together.movement == one.movement


class Tensor:
    """All that NumPy needs of a CPU tensor."""

    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return self._values


@pytest.mark.parametrize(
    "images",
    [IMAGES, IMAGES[..., 0], IMAGES / 255, (IMAGES - 120.0) / 60, IMAGES * np.uint16(9)],
    ids=lambda images: str(images.dtype),
)
def test_a_batch_gives_what_each_image_gives(images):
    batch = segment_batch(images, 75)
    assert_same(batch, [segment(image, 75) for image in images])
    assert (batch.labels.shape, batch.labels.dtype) == ((12, 32, 32), np.int32)


def test_channels_first_tensors_and_lists():
    alone = [segment(image, 20) for image in IMAGES]
    assert_same(segment_batch(Tensor(IMAGES.transpose(0, 3, 1, 2)), 20, channel_axis=1), alone)
    assert_same(segment_batch(map(Tensor, IMAGES), 20), alone)
    mixed = [IMAGES[0], photo(step=2), IMAGES[1, ..., 0], IMAGES[2]]
    assert_same(batch := segment_batch(mixed, 20), [segment(image, 20) for image in mixed])
    assert [labels.shape for labels in batch.labels] == [image.shape[:2] for image in mixed]
    assert len(segment_batch(IMAGES[:0])) == 0


@pytest.mark.parametrize(("size", "count"), [(32, 30), (100, 16), (100, 200)])
@pytest.mark.parametrize("options", [{}, {"follow_detail": True}, {"cleanup": "none"}, {"start_label": 1, "sigma": 1}])
def test_masks_of_their_own_or_one_for_all(size, count, options):
    images = np.stack([photo()[top : top + size, 200 : 200 + size] for top in range(0, 200, 10)])
    masks = images[..., 0] > np.median(images[..., 0], axis=(1, 2), keepdims=True)
    masks[3], masks[4], masks[5:9] = False, True, ball((size, size), (size / 2.5,) * 2)
    alone = [segment(image, count, mask=mask, **options) for image, mask in zip(images, masks, strict=True)]
    assert_same(segment_batch(images, count, mask=masks, **options), alone)
    assert_same(segment_batch(images[5:9], count, mask=masks[5], **options), alone[5:9])


def test_graphs_lie_end_to_end():
    truth = IMAGES[..., 0] // 128
    batch = segment_batch(IMAGES, 10)
    graph, table = batch.graph(truth), batch.features()
    assert graph["ptr"].tolist() == list(range(0, 130, 10))
    assert graph["batch"].tolist() == table["frame"].tolist() == np.arange(12).repeat(10).tolist()
    alone = [result.graph(classes) for result, classes in zip(batch, truth, strict=True)]
    assert np.array_equal(graph["edge_index"], np.hstack([one["edge_index"] + 10 * at for at, one in enumerate(alone)]))
    for name in ("x", "pos", "edge_attr", "y"):
        assert np.allclose(graph[name], np.concatenate([one[name] for one in alone]), atol=1e-4)


def test_mistakes_are_named():
    for call, words in (
        (lambda: segment(IMAGES), "segment_batch"),
        (lambda: segment(IMAGES[0], max_num_iter=3), "max_iter"),
        (lambda: segment_batch(IMAGES.transpose(0, 3, 1, 2)), "channel_axis=1"),
        (lambda: segment_batch(IMAGES, channel_axis=0), "counts the images"),
        (lambda: segment_batch(IMAGES, mask=np.ones((5, 32, 32))), "12 images"),
        (lambda: segment_batch([IMAGES[0], np.zeros((0, 3))]), "image 1 of the batch"),
    ):
        with pytest.raises(ValueError, match=words):
            call()
