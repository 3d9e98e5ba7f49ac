"""Random streams that depend on what is computed, and never on the order or place of computing it."""

import hashlib
import json
import secrets
from typing import Any

import numpy as np


def new_seed() -> int:
    return secrets.randbelow(2**31)


def digest(*parts: Any) -> str:
    """A hash of plain values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def stream(seed: int, *parts: Any) -> np.random.Generator:
    return np.random.default_rng(int(digest(seed, *parts), 16))
