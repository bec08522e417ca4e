"""safetensors, which is memory-mapped, and torch's own files."""

import json
import math
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.limits import ID, VECTOR_COPIES, charge
from certify.proof.audit.corpus import BFLOAT16
from certify.vectors.names import Names
from certify.vectors.objects import from_object
from certify.vectors.tables import Table

_TYPES: dict[str, Any] = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": BFLOAT16, "BOOL": "?"}
_TYPES |= {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}
_FLOAT8 = {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def read_safetensors(path: Path, names: Names) -> Table:
    """The format is a length, a JSON header and raw arrays. Its library would copy them, and has no bfloat16 for numpy.

    Text cannot be a tensor, so ids may also be a JSON list in the metadata.
    """
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    if start > len(content):
        raise ValueError("its header is longer than the file")
    header = dict(json.loads(content[8:start].tobytes()))
    metadata = dict(header.pop("__metadata__", None) or {})
    entries: dict[str, Any] = {name: _tensor(content[start:], **entry) for name, entry in header.items()}
    if name := names.ids_in(metadata):
        entries[name] = json.loads(metadata[name])
    return from_object(entries, names)


def read_torch(path: Path, names: Names) -> Table:
    import torch

    if is_zip := zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as file:  # torch stores its members, and a pickle makes an object of every few bytes
            charge("members", ID * sum(member.file_size for member in file.infolist() if member.compress_type))
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
    except pickle.UnpicklingError as error:
        advice = "save a tensor, or a dict of an 'embeddings' tensor and a list of 'ids'"
        raise InputError(f"it is damaged, or holds objects whose loading could run code; {advice}") from error
    found = from_object(content, names)
    charge("vectors", VECTOR_COPIES * found.vectors.nbytes + ID * len(found.vectors))  # a view may repeat one number
    return found


def _tensor(data: NDArray[np.uint8], dtype: str, shape: list[int], data_offsets: list[int]) -> Any:
    if dtype in _FLOAT8:  # numpy has no such type
        import torch

        return torch.tensor(_tensor(data, "U8", shape, data_offsets)).view(getattr(torch, _FLOAT8[dtype]))
    if dtype not in _TYPES:
        raise InputError(f"tensors of type {dtype} are not read")
    raw = data[slice(*data_offsets)]
    if len(raw) != math.prod(shape) * np.dtype(_TYPES[dtype]).itemsize:
        raise ValueError(f"a tensor's size does not match its shape {shape}")
    return np.reshape(raw.view(_TYPES[dtype]), shape)
