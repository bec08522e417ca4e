"""`certify embed` at its defaults on matrices that are close to an identity, as a whole warm process."""

import json

from benchmarks.measuring import embedded, header, real_file, row
from certify.report.numbers import at_least, at_most

CASES = (("FiQA", 20), ("SciFact", 20), ("MS MARCO", 20), ("HotpotQA", 20), ("MS MARCO", 32), ("MS MARCO", 128))


def run() -> None:
    embedded("embed", real_file("FiQA"), "--dim", 20)  # compiles
    header("Matrix", "Dimension", "Margin", "Proved above by", "Seconds")
    for name, dim in CASES:
        process, _ = embedded("embed", real_file(name), "--dim", dim)
        margin = json.loads(process.output)["embedding"]["margin"]
        bracket = f"{at_least(margin['lower'], 4)} to {at_most(margin['upper'], 4)}"
        row(name, dim, bracket, margin["upper_source"].replace("_", " "), f"{process.seconds:.0f}")
