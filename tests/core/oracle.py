"""SLIC as the paper states it: a loop over centres, in float64. It shares no code with the package."""

import numpy as np


def literal_slic(colors, seeds, compactness=10, iterations=10, distance="euclidean"):
    """Labels and movements for (*shape, bands) working colours."""
    shape = colors.shape[:-1]
    step = (np.prod(shape) / len(seeds)) ** (1 / len(shape))
    grid = np.moveaxis(np.indices(shape), 0, -1).astype(float)
    positions = np.array(seeds, float)
    means = colors[tuple(np.rint(positions).astype(int).T)].copy()
    widest, movements = np.full(len(seeds), float(compactness**2)), []
    for _ in range(iterations):
        best, labels = np.full(shape, np.inf), np.full(shape, -1)
        for index, (position, mean) in enumerate(zip(positions, means, strict=True)):
            window = tuple(slice(max(0, int(np.ceil(at - step))), int(np.floor(at + step)) + 1) for at in position)
            in_color = np.linalg.norm(colors[window] - mean, axis=-1)
            in_space = np.linalg.norm(grid[window] - position, axis=-1) / step
            score = {
                "euclidean": np.hypot(in_color, compactness * in_space),
                "additive": in_color + compactness * in_space,
                "adaptive": in_color**2 / widest[index] + in_space**2,
            }[distance]
            closer = score < best[window]
            best[window][closer], labels[window][closer] = score[closer], index
        for pixel in np.argwhere(labels < 0):
            labels[tuple(pixel)] = np.linalg.norm(positions - pixel, axis=1).argmin()
        before = np.hstack([means, positions])
        for index in np.unique(labels):
            members = labels == index
            widest[index] = max(1, ((colors[members] - means[index]) ** 2).sum(axis=1).max())
            means[index], positions[index] = colors[members].mean(axis=0), grid[members].mean(axis=0)
        movements.append(np.linalg.norm(np.hstack([means, positions]) - before))
    return labels, movements


def literal_mode(labels):
    padded, filtered = np.pad(labels, 2, mode="symmetric"), labels.copy()
    for pixel in np.argwhere(labels >= 0):
        window = padded[tuple(slice(at, at + 5) for at in pixel)]
        filtered[tuple(pixel)] = np.bincount(window[window >= 0]).argmax()
    return filtered
