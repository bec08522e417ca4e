"""The same as `published` from dimension 15 up, with `threshold="global"`: the paper's own quantity."""

from benchmarks.published import beside_the_paper


def run() -> None:
    beside_the_paper("global", least=15)
