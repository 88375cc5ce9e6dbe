"""Refuse a processor that cannot run this build, before any of the build's code is loaded."""

import ctypes
from pathlib import Path


def require_instructions() -> None:
    """Raise ImportError, naming the portable build, if vector instructions are missing."""
    library = ctypes.CDLL(str(Path(__file__).parents[1] / "libgna_instructions.so"))
    library.gna_missing_instructions.restype = ctypes.c_char_p
    if message := library.gna_missing_instructions():
        raise ImportError(message.decode())
