"""Whether an embedding's vectors fit a small number format. A vector's length plays no part in a cosine."""

import numpy as np

from certify.proof.embedding import Embedding

LARGEST_INTEGER = {"int8": 127, "int4": 7}  # symmetric, as a merged line may stand for its negation


def fits(embedding: Embedding, name: object, dim: int) -> bool:
    if embedding.sparse_queries is not None or embedding.sparse_documents is not None:
        return False
    values = np.vstack([embedding.queries, embedding.documents])
    if name == "binary":  # a sign cannot pad a vector with zeros
        return embedding.dim == dim and bool((np.abs(values) == 1).all())
    if name == "float16":
        return bool((np.abs(values) <= 65504).all() and (values.astype(np.float16) == values).all())
    largest = LARGEST_INTEGER.get(name, 0) if isinstance(name, str) else 0
    return bool((np.abs(values) <= largest).all() and (values == np.round(values)).all())
