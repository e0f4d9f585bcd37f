# SPDX-License-Identifier: MIT
"""What this machine offers."""

import json
import os
from typing import Any

from . import _native
from ._background import in_background


def devices() -> list[dict[str, Any]]:
    """Lists the cameras, GPUs and allocators, as `framelane devices --json` does."""
    return list(json.loads(in_background(_native.devices).result()))


def streams(directory: str | os.PathLike[str] = "") -> list[dict[str, Any]]:
    """Lists the streams that are published on this host, as `framelane streams --json` does."""
    return list(json.loads(in_background(lambda: _native.streams(os.fsencode(directory))).result()))
