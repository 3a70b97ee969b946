"""Random scenes, rasters and polygons round the globe, and what GDAL finds under each pixel's centre."""

from typing import NamedTuple

import numpy as np
import shapely
from pyogrio import raw
from rasterio import CRS, Affine, warp

from tests.read.samples import geotiff

DEGREES, METRES_A_DEGREE = "EPSG:4326", 111_000
# In pixels. A centre this near an edge may fall on either side.
DOUBT = 0.02


class Grid(NamedTuple):
    crs: str
    transform: Affine
    shape: tuple[int, int]

    def save(self, path, values, **profile):
        return geotiff(path, values, crs=self.crs, transform=self.transform, **profile)

    def centres_in(self, crs, shift=(0, 0)):
        rows, columns = np.indices(self.shape).reshape(2, -1) + 0.5
        a, b, c, d, e, f = self.transform[:6]
        columns, rows = columns + shift[0], rows + shift[1]
        return np.array(warp.transform(self.crs, crs, a * columns + b * rows + c, d * columns + e * rows + f))


def somewhere(random):
    """A longitude, a latitude and a scene's width in metres. Seams and poles get more than their share."""
    width = 10 ** random.uniform(3, 6)
    near = random.uniform(-0.4, 0.4) * width / METRES_A_DEGREE
    longitude = random.choice([random.uniform(-180, 180), near, (near + 360) % 360 - 180])
    latitude = random.uniform(-70, 70) if random.random() < 0.75 else random.choice([-1, 1]) * (90 - 3 * abs(near))
    return float(longitude), float(latitude), width


def system_at(random, longitude, latitude):
    north = latitude > 0
    systems = [DEGREES, DEGREES, f"+proj=laea +lat_0={latitude:.0f} +lon_0={longitude:.0f} +datum=WGS84 +units=us-ft"]
    if abs(latitude) > 50:
        systems += ["EPSG:3413", "EPSG:6931"] if north else ["EPSG:3031", "EPSG:6932"]
    if abs(latitude) <= 70:
        utm = f"EPSG:{(32601 if north else 32701) + int((longitude + 180) // 6)}"
        sinusoidal = f"+proj=sinu +lon_0={longitude + 20:.0f} +datum=WGS84"
        systems += [utm, utm, "EPSG:3857", "EPSG:3832", "EPSG:6933", sinusoidal]
    return str(random.choice(systems))


def grid_at(random, longitude, latitude, width, crs=None):
    """Flipped, turned, or with longitudes from 0 to 360."""
    crs = crs or system_at(random, longitude, latitude)
    (x,), (y,) = warp.transform(DEGREES, crs, [longitude], [latitude])
    rows, columns = map(int, random.integers(20, 50, 2))
    across, down, angle = width / columns, width / rows, random.choice([0, 0, random.uniform(0, 360)])
    if crs == DEGREES:
        x, down = x % 360 if random.random() < 0.5 else x, down / METRES_A_DEGREE
        across = min(across / METRES_A_DEGREE / np.cos(np.radians(latitude)), 360 / columns)
        y, angle = np.clip(y, -90 + down * rows / 2, 90 - down * rows / 2), angle * (abs(latitude) < 60)
    else:
        across, down = np.array([across, down]) / CRS.from_user_input(crs).units_factor[1]
    scale = Affine.scale(across * random.choice([1, 1, 1, -1]), down * random.choice([-1, -1, 1]))
    transform = Affine.translation(x, y) @ scale @ Affine.rotation(angle) @ Affine.translation(-columns / 2, -rows / 2)
    return Grid(crs, transform, (rows, columns))


def turns(crs):
    """The offsets at which x means the same place again."""
    turn = {
        DEGREES: 360,
        "EPSG:3857": 40075016.68557849,
        "EPSG:3832": 40075016.68557849,
        "EPSG:6933": 34735060.89032274,
    }
    return [-turn[crs], turn[crs], 0] if crs in turn else [0]


def under_centres(grid, crs, look_up):
    """What `look_up(x, y)` finds in `crs` for each pixel, or 0, and where that is beyond doubt."""
    found = []
    for shift in [(0, 0), (DOUBT, DOUBT), (DOUBT, -DOUBT), (-DOUBT, DOUBT), (-DOUBT, -DOUBT)]:
        x, y = grid.centres_in(crs, shift)
        found.append(np.max([look_up(x + turn, y) for turn in turns(crs)], axis=0).reshape(grid.shape))
    return found[0], (found[0] == found).all(axis=0)


def raster_on(grid, own, values):
    def look_up(x, y):
        a, b, c, d, e, f = (~own.transform)[:6]
        rows, columns = np.floor([d * x + e * y + f, a * x + b * y + c]).clip(-1, np.array(own.shape)[:, None])
        return np.pad(values, (0, 1))[rows.astype(int), columns.astype(int)]

    return under_centres(grid, own.crs, look_up)


def polygons_on(grid, crs, shapes):
    """Numbered from 1."""
    return under_centres(
        grid,
        crs,
        lambda x, y: np.max([at * shapely.contains_xy(one, x, y) for at, one in enumerate(shapes, 1)], axis=0),
    )


def polygons_over(random, grid):
    """Three shapes with long edges and a hole, none over another, in the grid's own system."""
    shapes, taken = [], shapely.Polygon()
    for _ in range(3):
        hull = shapely.multipoints(random.uniform(0, 1, (6, 2)) * grid.shape[::-1]).convex_hull
        shapes.append(hull - hull.centroid.buffer(2, 1) - taken)
        taken |= hull.envelope if len(shapes) == 1 else hull
    a, b, c, d, e, f = grid.transform[:6]
    return [shapely.affinity.affine_transform(one, (a, b, d, e, c, f)) for one in shapes]


def save_polygons(path, shapes, crs=DEGREES, classes=None):
    classes = np.arange(1, len(shapes) + 1) if classes is None else np.array(classes, object)
    raw.write(str(path), shapely.to_wkb(shapes), [classes], ["class"], geometry_type="Unknown", crs=crs)
    return path
