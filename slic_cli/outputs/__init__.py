"""The files that are made from an image and its labels.

kinds.py declares each kind once. memory.py, windowed.py and frames.py write them for an image in memory, for an image
in windows, and for a stack whose frames are segmented one by one.
"""

from slic_cli.outputs.frames import FramesDone, write_frames
from slic_cli.outputs.kinds import check, is_current, names, path, recipe
from slic_cli.outputs.memory import Encoded, Product, encode
from slic_cli.outputs.plan import Plan
from slic_cli.outputs.windowed import write_windows

__all__ = [
    "Encoded",
    "FramesDone",
    "Plan",
    "Product",
    "check",
    "encode",
    "is_current",
    "names",
    "path",
    "recipe",
    "write_frames",
    "write_windows",
]
