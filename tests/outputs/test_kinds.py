import numpy as np
import pytest

from slic_cli.errors import ImageError
from slic_cli.options import KINDS, Writing
from slic_cli.outputs.kinds import kind_named
from slic_cli.outputs.recipes import is_current, recipe_of
from tests.outputs.making import UTM, Maker, geotiff, table
from tests.support import INSIDE, assert_promises, disc, load, photo, save

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


def recipe(name, maker, truth=None):
    with maker.scene:
        return recipe_of(kind_named(name), maker.scene, maker.writing, 300, truth)


def current(name, recipe, writing, truth=None):
    return is_current(kind_named(name), recipe, writing, truth)


@pytest.mark.parametrize(
    ("change", "stale"),
    [
        ({"render_format": "jpg"}, {"mean", "overlay", "mosaic"}),
        ({"render_format": "tiff"}, {"mean", "overlay", "mosaic", "borders", "snapped"}),
        ({"statistics": "median"}, {"features", "graph", "polygons"}),
        ({"coarser": 5}, {"features", "polygons"}),
        ({"simplify": 1}, {"polygons"}),
        ({"label_format": "npy"}, {"labels", "labels-5"}),
    ],
)
def test_an_option_outdates_only_the_files_that_it_shapes(tmp_path, change, stale):
    maker, writing = Maker(save(tmp_path / "a.png", disc())), Writing.take_from(dict(change))
    recipes = {name: recipe(name, maker, None) for name in (*KINDS, "labels-5")}
    assert {name for name, stored in recipes.items() if not current(name, stored, writing, None)} == stale


@pytest.mark.parametrize("name", ["mean", "borders"])
def test_a_scenes_geotiff_and_png_renders_do_not_pass_for_each_other(tmp_path, name):
    path = geotiff(tmp_path / "a.tif", disc(), **UTM)
    makers = [Maker(path), Maker(path, render_format="png")]
    for made in makers:
        for asked in makers:
            assert current(name, recipe(name, made, None), asked.writing, None) == (made is asked)


@pytest.mark.parametrize("source", ["a.png", "a.tif", "a.npy"])
@pytest.mark.parametrize("options", [{}, {"render_format": "jpg", "label_format": "npy"}, {"render_format": "tiff"}])
def test_paths_are_known_from_the_header(tmp_path, source, options):
    save(tmp_path / "a.png", disc())
    geotiff(tmp_path / "a.tif", disc(), **UTM)
    np.save(tmp_path / "a.npy", disc())
    truth = save(tmp_path / "truth.png", INSIDE.astype(np.uint8))
    maker = Maker(tmp_path / source, save=KINDS, coarser=5, truth=truth, n_segments=20, **options)
    foreseen = maker.foresee()
    made = maker.in_memory()
    assert foreseen == {name: path.suffix for name, path in made.items()}
    assert all(path.read_bytes() == made[name].read_bytes() for name, path in maker.in_memory("again").items())


def test_many_ids_are_foreseen_to_need_a_tiff(tmp_path):
    path = save(tmp_path / "a.png", photo())
    assert Maker(path, size=1).foresee()["labels"] == ".tif"
    assert Maker(path, size=2).foresee()["labels"] == ".png"


@pytest.mark.parametrize(("options", "advice"), [({"save": "polygons"}, "flat"), ({"label_format": "png"}, "tiff")])
def test_what_a_volume_cannot_have_is_refused_from_its_header(tmp_path, options, advice):
    np.save(tmp_path / "a.npy", np.zeros((6, 20, 30), np.uint8))
    maker = Maker(tmp_path / "a.npy", frames="volume", **options)
    with maker.scene, pytest.raises(ImageError, match=advice):
        maker.foresee()


def test_coarser_maps_and_their_columns(tmp_path):
    options = {"n_segments": 60, "coarser": "20,5", "start_label": 1, "save": "labels,features"}
    paths = Maker(save(tmp_path / "a.png", photo(step=3)), **options).in_memory()
    fine, columns = load(paths["labels"]).astype(int), table(paths["features"])
    for count in (20, 5):
        coarse = load(paths[f"labels-{count}"]).astype(int)
        assert_promises(coarse, count, start=1)
        assert np.array_equal(columns[f"parent_{count}"][fine - 1], coarse)
