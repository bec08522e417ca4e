"""What an audit takes the documents to be that the matrix does not name."""

from certify.formats import ReadOptions


def unnamed_under(options: ReadOptions) -> str:
    """Nobody judged them, so they are what the reading made of the other unjudged pairs."""
    return "free" if options.unjudged == "ignore" else "negative"
