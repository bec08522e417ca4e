"""Writes the files beside it. It needs sentence-transformers, datasets and gensim, which the tests do not."""

from itertools import product
from pathlib import Path

import numpy as np
from datasets import Array2D, Dataset, Features, Value
from gensim.models import KeyedVectors
from sentence_transformers import SentenceTransformer, quantize_embeddings

HERE = Path(__file__).parent
VALUES = np.array([[1, -2, 3], [4, 5, -6], [-7, 8, 96], [0, 1, 0]], dtype=np.float32)
IDS = ["007", "a b", "=1", "é"]

TOPICS = ("tides", "sourdough", "inflation", "volcanoes", "chess", "vaccines", "jazz", "bridges")
FORMS = ("What is known about {}?", "A short history of {}.", "Children ask about {} at school.")

texts = [form.format(topic) for form, topic in product(FORMS, TOPICS)]
for name, model in (("minilm", "sentence-transformers/all-MiniLM-L6-v2"), ("e5", "intfloat/e5-small-v2")):
    floats = SentenceTransformer(model, device="cpu").encode(texts)
    arrays = {precision: quantize_embeddings(floats, precision) for precision in ("binary", "ubinary", "int8")}
    np.savez_compressed(HERE / f"{name}.npz", positive=floats > 0, **arrays)

words = KeyedVectors(3)
words.add_vectors(IDS, VALUES)
words.save_word2vec_format(str(HERE / "gensim.vec"))
words.save_word2vec_format(str(HERE / "gensim-no-header.txt"), write_header=False)

dataset = Dataset.from_dict({"id": IDS, "text": ["words"] * 4, "embedding": VALUES})
dataset.save_to_disk(HERE / "dataset", num_shards=2)
dataset.to_json(HERE / "dataset.json")
features = Features({"id": Value("string"), "embedding": Array2D((1, 3), "float32")})
Dataset.from_dict({"id": IDS, "embedding": VALUES[:, None]}, features).to_parquet(HERE / "array2d.parquet")
