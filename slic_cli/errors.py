"""The errors that a user can act on. Each message names the problem and the remedy."""


class SlicError(Exception):
    """Base of every error raised on purpose."""


class UsageError(SlicError, ValueError):
    """A request that makes no sense, found before any work is done."""


class SettingError(UsageError):
    """A setting with an impossible value. `name` is its Python keyword."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name = name
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.name} {self.problem}"


class ImageError(SlicError, ValueError):
    """One image, or its mask or truth, cannot be used. Other images are unaffected."""


class DamagedError(ImageError):
    """A file that is cut short or broken, and not merely of a kind that is refused or out of reach."""


class RunError(SlicError):
    """A run over many files cannot go on."""


def cannot_write(folder: str, error: OSError) -> RunError:
    return RunError(f"cannot write to {folder}: {error.strerror or error}")
