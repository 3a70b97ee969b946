import pytest

from tests.support import crops


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A fresh working directory that holds imgs/0000.png to imgs/0002.png."""
    monkeypatch.chdir(tmp_path)
    crops(tmp_path / "imgs", 3)
    return tmp_path
