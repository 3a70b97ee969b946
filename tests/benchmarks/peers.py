"""The peers, as functions and as the scripts that their users write: python peers.py NAME FOLDER OUT K KINDS"""

import sys
from pathlib import Path

import numpy as np


def skimage_labels(image, count):
    from skimage.segmentation import slic

    return slic(image, count, 10) if image.ndim == 3 else slic(image, count, 0.1, channel_axis=None)


def fast_slic_labels(image, count):
    from fast_slic.avx2 import SlicAvx2

    rgb = image if image.ndim == 3 else np.dstack([image] * 3)
    return SlicAvx2(num_components=count, compactness=10, num_threads=1).iterate(rgb)


def skimage_script(path, targets, count):
    from imageio.v3 import imread, imwrite
    from skimage.color import label2rgb
    from skimage.segmentation import mark_boundaries

    image = imread(path)
    labels = skimage_labels(image, count)
    imwrite(targets["labels"], labels.astype(np.uint16))
    if "mean" in targets:
        imwrite(targets["mean"], label2rgb(labels, image, kind="avg"))
        imwrite(targets["overlay"], (255 * mark_boundaries(image, labels)).astype(np.uint8))


def fast_slic_script(path, targets, count):
    import cv2

    cv2.setNumThreads(1)
    bgr = cv2.imread(path)
    labels = fast_slic_labels(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), count).astype(np.uint16)
    cv2.imwrite(targets["labels"], labels)
    if "mean" in targets:
        ids = labels.astype(np.intp).reshape(-1)
        sums = np.array([np.bincount(ids, band) for band in bgr.reshape(-1, 3).T])
        palette = np.rint(sums / np.bincount(ids).clip(1)).T.astype(np.uint8, order="C")
        cv2.imwrite(targets["mean"], palette.take(labels, 0))
        edges = cv2.compare(labels, cv2.dilate(labels, np.ones((2, 2), np.uint8)), cv2.CMP_NE)
        cv2.imwrite(targets["overlay"], cv2.bitwise_or(bgr, (255,) * 4, dst=bgr, mask=edges))


if __name__ == "__main__":
    from joblib import Parallel, delayed

    name, folder, out, count, kinds = sys.argv[1:]
    script = delayed({"scikit-image": skimage_script, "fast-slic": fast_slic_script}[name])
    for kind in kinds.split(","):
        Path(out, kind).mkdir(parents=True)
    Parallel(2)(
        script(str(path), {kind: f"{out}/{kind}/{path.stem}.png" for kind in kinds.split(",")}, int(count))
        for path in Path(folder).glob("*.[jp][pn]g")
    )
