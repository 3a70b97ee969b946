"""What a coarser map costs, beside segmenting alone."""

from slic_cli import segment
from tests.benchmarks.timing import race
from tests.support import load


def coarser(paths, **_):
    photos = [load(path) for path in paths[:50]]
    alone, both = race(
        [lambda: [segment(one, 1200) for one in photos], lambda: [segment(one, 1200).coarser(300) for one in photos]]
    )
    print(f"\nMerging 1200 superpixels to 300 takes {both / alone - 1:.2f}x as long as making them")
