"""MATLAB files, of every version.

scipy's reader and the HDF5 library can crash or spin on a damaged file, so they run in a process of
their own, `matlab_worker`, which answers with an `.npz` of the file's matrices.
"""

import os
import subprocess
import sys

from certify.errors import InputError
from certify.formats.limits import allowance
from certify.formats.qrels import Qrels
from certify.formats.readers.numpy_files import read_npz
from certify.options import ReadOptions

REFUSED = 3  # the worker's exit status when its output is a message

# Time to start on a busy machine, and a speed far below that of any sound file.
SECONDS_TO_START = 15
BYTES_A_SECOND = 200_000


def read(content: bytes, options: ReadOptions) -> Qrels:
    size = min(len(content), allowance().size)  # of the file, which may have been gzipped
    command = [sys.executable, "-P", "-m", "certify.formats.readers.matlab_worker", ascii(options.key), str(size)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    limit = SECONDS_TO_START + size / BYTES_A_SECOND
    try:
        worker = subprocess.run(command, input=content, capture_output=True, env=environment, timeout=limit)
    except subprocess.TimeoutExpired as error:
        raise InputError(f"the MATLAB file is damaged: reading it did not end within {limit:.0f} s") from error
    if worker.returncode == REFUSED:
        raise InputError(worker.stdout.decode(errors="replace"))
    if worker.returncode:
        raise InputError(f"the MATLAB file is damaged: its reader stopped with status {worker.returncode}")
    return read_npz(worker.stdout, options, "MATLAB")
