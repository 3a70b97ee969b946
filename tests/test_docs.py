"""The manual's commands run, and its tables list exactly the options that there are."""

import re
import shlex
from dataclasses import fields

from slic_cli.cli.declared import option_name
from slic_cli.cli.segment import segment
from slic_cli.settings import Settings
from tests.support import ROOT, contents, slic


def manual(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def test_the_published_recipes(here):
    for command in re.findall(r"^    slic (.*)", manual("algorithm.md"), re.M):
        slic(*shlex.split(command))
    assert (len(contents(here / "paper")), len(contents(here / "course"))) == (9, 3)


def option_rows(text):
    """The option names in the first cell of each row of the tables, and its second cell."""
    rows = re.findall(r"^\| (`-[^|]*)\|([^|]*)\|", text, re.M)
    return [(re.findall(r"`(-[\w-]+)", first), second.strip(" `")) for first, second in rows]


def test_each_option_has_exactly_one_row():
    documented = [names for names, _ in option_rows(manual("segment.md"))]
    assert sorted(documented) == sorted(option.opts for option in segment.params[1:])


def test_the_table_of_settings_has_the_settings_and_their_defaults():
    section = re.search(r"^## Settings\n(.*?)^## ", manual("segment.md"), re.M | re.S)[1]
    defaults = {names[-1]: default for names, default in option_rows(section)}
    assert set(defaults) == {option_name(one.name) for one in fields(Settings)}
    for one in fields(Settings):
        if one.default is not None:
            assert defaults[option_name(one.name)] == ("off" if one.default is False else str(one.default))
