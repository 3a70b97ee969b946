"""Finds each image's layers: one file for all, a folder paired by name, or a pattern."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from functools import cache, cached_property

from slic_cli.errors import ImageError, SettingError
from slic_cli.options import Reading
from slic_cli.read.find.archives import is_archive
from slic_cli.read.find.dicom_series import count_slices
from slic_cli.read.find.inputs import Input, absolute, is_store, locate, split_extension, why_absent
from slic_cli.read.find.walking import Walker
from slic_cli.read.formats import EXTENSIONS, VECTOR_EXTENSIONS
from slic_cli.read.guard import explained
from slic_cli.read.layers import ROLES, layer_paths, role_of

_NAME = "{name}"
_PARTNER_EXTENSIONS = EXTENSIONS | {".mat", ".npz", *VECTOR_EXTENSIONS}


def layer_finder(reading: Reading, inputs: Iterable[Input] = ()) -> Callable[[Input], dict[str, Input]]:
    """A function that gives the file of each of an image's layers. None of the other `inputs` may be one."""
    partners = {name: Partners(name, path, reading.truth_field) for name, path in layer_paths(reading).items()}
    taken = {one.location for one in inputs} if partners else set()
    return lambda image: {name: one.find(image, taken) for name, one in partners.items()}


class Partners:
    """The files of the layer `name`. `field` is --truth-field."""

    def __init__(self, name: str, path: str, field: str | None = None) -> None:
        role = role_of(name)
        self._role, self._path, self._field = role, path, field
        self._real_folder = cache(os.path.realpath)
        self._single: Input | None = None
        self._by_name: dict[str, list[Input]] = defaultdict(list)
        self._is_pattern = _NAME in path
        top = (os.path.dirname(path.partition(_NAME)[0]) or os.curdir) if self._is_pattern else path
        if not os.path.exists(top):
            raise SettingError(role, f"names {path if '://' in path else top}: {why_absent(path)}")
        if not self._is_pattern and _is_one_image(path):
            self._single = locate(path)
            return
        rest = path if top == os.curdir and not path.startswith(top) else path[len(top) :]
        self._pair(top, rest.replace(os.sep, "/").lstrip("/"))

    def _pair(self, top: str, pattern: str) -> None:
        extensions = _PARTNER_EXTENSIONS | ({split_extension(pattern)[1]} if self._is_pattern else set())
        walker = Walker(extensions, keep_all=True)
        first, *others = map(re.escape, _composed(pattern).split(_NAME))
        matches = re.compile(first + "(?P<name>.+)" + "(?P=name)".join(others), re.DOTALL).fullmatch
        for one in walker.walk(Input("", top, absolute(top))):
            if not self._is_pattern:
                self._by_name[_composed(one.stem)].append(one)
            elif found := matches(_composed(one.name)):
                self._by_name[found["name"]].append(one)
        if walker.unreadable and not self._by_name:
            raise SettingError(self._role, f"names {top}: {walker.unreadable[0][1]}")

    def find(self, image: Input, inputs: Container[str] = ()) -> Input:
        if self._single is not None:
            return self._single
        # a.ome.tif also goes with a.png.
        options = self._named(image.stem) or self._named(image.stem.removesuffix(".ome"))
        options = [one for one in options if not self._is_same(one, image)]
        options = [one for one in options if _composed(one.name) == _composed(image.name)] or options
        options = [one for one in options if one.extension != ".json"] or options
        if not options:
            pattern = self._path.replace(_NAME, image.stem)
            wanted = pattern if self._is_pattern else f"{image.stem}.* in {self._path}"
            raise ImageError(f"it has no {self._role}: there is no {wanted}")
        if len(options) > 1:
            raise ImageError(f"its {self._role} may be {' or '.join(sorted(one.path for one in options))}; keep one")
        if options[0].location in inputs:
            raise ImageError(f"its {self._role} {options[0].path} is an input too: choose the images with --include")
        if ROLES[self._role].has_classes and options[0].extension in VECTOR_EXTENSIONS:
            return options[0]._replace(classes=self._class_names)
        return options[0]

    def _is_same(self, one: Input, other: Input) -> bool:
        """Whether two paths lead to one file. A link in another folder is meant as a partner."""
        (folder, leaf), (other_folder, other_leaf) = os.path.split(one.location), os.path.split(other.location)
        return leaf == other_leaf and self._real_folder(folder) == self._real_folder(other_folder)

    def _named(self, stem: str) -> list[Input]:
        return self._by_name.get(_composed(stem), [])

    @cached_property
    def _class_names(self) -> tuple[str, ...]:
        """The text classes in all the polygon files, so that a class has one number in every image."""
        from slic_cli.read.polygon_files import read_polygons  # slow to import

        names: set[str] = set()
        for one in (one for options in self._by_name.values() for one in options):
            if one.extension in VECTOR_EXTENSIONS:
                try:
                    with explained():
                        names.update((read_polygons(one, True, self._field).names or {}).values())
                except ImageError:
                    continue  # its own image will say why
        return tuple(sorted(names))

    def others(self, inputs: Iterable[Input]) -> list[Input]:
        """The inputs but for those that a pattern makes the partner of another, as a_mask.png is of a.png."""
        inputs = list(inputs)
        if not self._is_pattern:
            return inputs
        taken = {
            partner.location
            for image in inputs
            for partner in self._named(image.stem)
            if partner.location != image.location
        }
        return [image for image in inputs if image.location not in taken]


def _composed(name: str) -> str:
    """macOS stores an accent apart from its letter, and other systems do not."""
    return unicodedata.normalize("NFC", name)


def _is_one_image(path: str) -> bool:
    if not os.path.isdir(path):
        return not is_archive(path)
    slices = (os.path.join(path, leaf) for leaf in sorted(os.listdir(path)) if leaf[-4:].lower() == ".dcm")
    return is_store(path) or count_slices(list(slices)) > 0
