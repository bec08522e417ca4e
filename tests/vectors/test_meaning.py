"""Vectors mean what their file says: its metric, the order of its bits and its size. FAISS's search is the truth."""

import faiss
import h5py
import numpy as np
import pyarrow as pa
import pytest
import torch
from auditing import unit
from safetensors.torch import save_file

import certify
from certify import CertificateRejected, InputError
from certify.vectors import read_vectors

RANDOM = np.random.default_rng(0)
DOCUMENTS = (RANDOM.normal(size=(200, 64)) * RANDOM.uniform(0.5, 2, (200, 1))).astype(np.float32)
QUERIES = RANDOM.normal(size=(20, 64)).astype(np.float32)
SIGNS = np.where(DOCUMENTS > 0, 1, -1)
SCORES = {
    "cosine": QUERIES @ unit(DOCUMENTS).T,
    "dot": QUERIES @ DOCUMENTS.T,
    "euclidean": -np.linalg.norm(QUERIES[:, None] - DOCUMENTS, axis=2),
}


def best(scores):
    return scores >= np.sort(scores, axis=1)[:, [-10]]


def full_size(matrix, documents, queries=QUERIES, **options):
    return certify.sizes(matrix, documents, queries, index="first8", **options).rows[0]


def flat_index(path, metric, vectors=DOCUMENTS, ids=None):
    index = faiss.index_factory(vectors.shape[1], "Flat" if ids is None else "IDMap,Flat", metric)
    index.add(vectors) if ids is None else index.add_with_ids(vectors, ids)
    faiss.write_index(index, str(path))
    return path


def binary_index(path, vectors=DOCUMENTS):
    codes, index = np.zeros((len(vectors), 8), np.uint8), faiss.IndexBinaryFlat(64)
    faiss.real_to_binary(vectors.size, faiss.swig_ptr(vectors), faiss.swig_ptr(codes))
    index.add(codes)
    faiss.write_index_binary(index, str(path))
    return path


def benchmark(path, distance, train=DOCUMENTS, test=QUERIES, **others):
    with h5py.File(path, "w") as file:
        file.update(train=train, test=test, **others)
        file.attrs["distance"] = distance
    return path


def save_bin(path, *tables, count=None):
    header = np.uint32([count or len(tables[0]), tables[0].shape[1]])
    path.write_bytes(b"".join(part.tobytes() for part in (header, *tables)))
    return path


@pytest.mark.parametrize(("metric", "name"), [(faiss.METRIC_INNER_PRODUCT, "dot"), (faiss.METRIC_L2, "euclidean")])
def test_an_index_finds_its_own_neighbours(tmp_path, metric, name):
    path = flat_index(tmp_path / "v.faiss", metric)
    found = np.zeros((20, 200), bool)
    np.put_along_axis(found, faiss.read_index(str(path)).search(QUERIES, 10)[1], True, axis=1)
    (folder := tmp_path / "shards").mkdir()
    for number, ids in enumerate(np.split(np.arange(200)[::-1].copy(), 2)):
        flat_index(folder / f"{number}.faiss", metric, DOCUMENTS[ids], ids)
    assert full_size(found, path).ndcg_at_10 == full_size(found, folder).ndcg_at_10 == pytest.approx(1)
    assert full_size(best(SCORES["cosine"]), path, similarity="cosine").recall == 1
    alone = certify.sizes(None, path, QUERIES, variants={"copy": (DOCUMENTS, 1)})
    assert (alone.similarity, alone.rows[1].recall) == (name, 1)


@pytest.mark.parametrize(
    ("distance", "name"),
    [("angular", "cosine"), (np.bytes_("Euclidean"), "euclidean"), ("l2", "euclidean"), ("ip", "dot"), ("dot", "dot")],
)
def test_a_benchmark_finds_its_own_neighbours(tmp_path, distance, name):
    path = benchmark(tmp_path / "v.hdf5", distance, neighbors=np.argsort(-SCORES[name], axis=1)[:, :15])
    matrix = certify.read_matrix(path, key="neighbors", top_k=10)
    assert np.array_equal(matrix.positives.toarray(), best(SCORES[name]))
    assert full_size(matrix, path, path).ndcg_at_10 == pytest.approx(1)


def test_neighbours_in_hdf5_span_all_documents_and_are_no_judgements(tmp_path):
    path = benchmark(tmp_path / "v.hdf5", "angular", neighbors=[[1, 0]])
    assert certify.read_matrix(path, top_k=1).shape == (1, 200)
    for options, message in (({}, "--top-k"), ({"key": "train", "top_k": 1}, "--key may be neighbors")):
        with pytest.raises(InputError, match=message):
            certify.read_matrix(path, **options)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        certify.read_matrix(path, top_k=1)


def test_an_unknown_or_disputed_metric_needs_the_option(tmp_path):
    (folder := tmp_path / "shards").mkdir()
    flat_index(folder / "0.faiss", faiss.METRIC_L2, DOCUMENTS[:100])
    flat_index(folder / "1.faiss", faiss.METRIC_INNER_PRODUCT, DOCUMENTS[100:])
    by_distance = flat_index(tmp_path / "q.faiss", faiss.METRIC_L2, QUERIES)
    for documents, queries, message in (
        (flat_index(tmp_path / "l1.faiss", faiss.METRIC_L1), QUERIES, "'METRIC_L1'"),
        (benchmark(tmp_path / "sets.h5", "jaccard"), QUERIES, "'jaccard'"),
        (benchmark(tmp_path / "floats.h5", "hamming"), QUERIES, "'hamming'"),
        (folder, QUERIES, "'dot' and for 'euclidean'"),
        (benchmark(tmp_path / "dot.h5", "dot"), by_distance, "'dot' and for 'euclidean'"),
    ):
        with pytest.raises(InputError, match=f"{message}; pass .*--similarity"):
            full_size(best(SCORES["dot"]), documents, queries)
        assert full_size(best(SCORES["dot"]), documents, queries, similarity="dot").recall == 1


def test_each_model_and_variant_has_its_own_metric(tmp_path):
    models = {name: (benchmark(tmp_path / f"{name}.h5", name), QUERIES) for name in ("dot", "euclidean")}
    found = certify.compare(best(SCORES["euclidean"]), models | {"cosine": (DOCUMENTS, QUERIES)}).models
    shared = {name: (best(scores) & best(SCORES["euclidean"])).sum() / 200 for name, scores in SCORES.items()}
    assert {own.similarity: own.quality.recall for own in found} == pytest.approx(shared)
    rows = certify.sizes(best(SCORES["euclidean"]), *models["dot"], variants={"v": (models["euclidean"][0], 1)}).rows
    assert [row.recall for row in rows] == pytest.approx([shared["dot"], 1])


def test_an_audit_proves_distances_only_between_equal_lengths(tmp_path):
    truth, options = best(SCORES["cosine"]), {"turns": False, "store_documents": False}
    with pytest.raises(InputError, match=r"only if all documents have one length.*--similarity"):
        certify.audit(truth, flat_index(tmp_path / "v.faiss", faiss.METRIC_L2), QUERIES)
    path = flat_index(tmp_path / "v.faiss", faiss.METRIC_L2, 3 * unit(DOCUMENTS))
    certify.audit(truth, path, QUERIES, quantize=[None, "binary"], **options).save(tmp_path / "audit")
    audit = certify.verify(tmp_path / "audit", documents=path).audits[0]
    assert (audit.similarity, audit.ranked_correctly) == ("cosine", 20)
    for variant in ({"truncate": 32}, {"quantize": "int4"}):
        with pytest.raises(InputError, match="after --truncate and --quantize"):
            certify.audit(truth, path, QUERIES, **variant)
    path = flat_index(tmp_path / "v.faiss", faiss.METRIC_INNER_PRODUCT)
    audit = certify.audit(best(SCORES["dot"]), path, QUERIES, **options).audits[0]
    assert (audit.similarity, audit.ranked_correctly) == ("dot", 20)


def test_a_short_query_feels_a_small_difference_in_length(tmp_path):
    documents = np.float16([[1, 0], [0, 0.9993]])
    assert certify.audit(np.eye(2), documents, np.eye(2), similarity="euclidean").audits[0].ranked_correctly == 2
    with pytest.raises(InputError, match="only if all documents have one length"):
        certify.audit(np.eye(2), documents, np.eye(2) / 1e4, similarity="euclidean")


@pytest.mark.parametrize("metric", [faiss.METRIC_INNER_PRODUCT, faiss.METRIC_L2])
def test_check_takes_directions_only_where_the_files_metric_does(tmp_path, metric):
    documents = np.float32([[1, 0], [6, 8]])  # under either metric, one of the queries finds the wrong one
    embedding = certify.Embedding(np.eye(2), flat_index(tmp_path / "v.faiss", metric, documents))
    with pytest.raises(InputError, match="lengths run from 1 to 10; pass --similarity cosine"):
        certify.check(np.eye(2), embedding, threshold="per-query")
    chosen = certify.check(np.eye(2), embedding, threshold="per-query", similarity="cosine")
    flat_index(tmp_path / "v.faiss", metric, unit(documents))
    margins = [chosen.margin.lower, certify.check(np.eye(2), embedding, threshold="per-query").margin.lower]
    assert margins == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize("kind", [np.float32, np.int64, object])
def test_check_sees_the_lengths_of_numbers_that_it_keeps_exact(kind):
    long, equal = (certify.Embedding(np.eye(2), np.array(rows, kind)) for rows in ([[1, 0], [6, 8]], [[10, 0], [6, 8]]))
    with pytest.raises(InputError, match="lengths run from 1 to 10"):
        certify.check(np.eye(2), long, threshold="per-query", similarity="dot")
    assert certify.check(np.eye(2), equal, threshold="per-query", similarity="dot").margin.lower == pytest.approx(0.2)


def test_one_flag_does_not_unpack_a_model_of_coordinates(tmp_path):
    truth, codes = best(SCORES["dot"]), np.rint(15 * DOCUMENTS).astype(np.int8)
    bits = (np.packbits(DOCUMENTS > 0, axis=1) - np.int16(128)).astype(np.int8)
    with pytest.raises(InputError, match="some look like bits and others like coordinates"):
        certify.compare(truth, {"int8": (codes, codes[:20]), "binary": (bits, QUERIES)}, packed=True)
    with pytest.raises(InputError, match="some look like bits and others like coordinates"):
        certify.sizes(truth, codes, codes[:20], variants={"binary": (bits, QUERIES, 8)}, packed=True)
    found = certify.compare(truth, {"int8": (np.float16(codes), QUERIES), "binary": (bits, QUERIES)}, packed=True)
    assert [own.dim for own in found.models] == [64, 64]


def test_check_asks_about_packed_bytes_in_memory_too(tmp_path):
    bits, signs = np.packbits(DOCUMENTS > 0, axis=1), np.sign(QUERIES @ SIGNS.T)
    for documents in (bits, torch.tensor(bits), torch.tensor(bits.view(np.int8))):
        with pytest.raises(InputError, match="look like 64 packed bits"):
            certify.check(signs, certify.Embedding(QUERIES, documents))
    np.savetxt(tmp_path / "queries.csv", QUERIES, delimiter=",")
    assert certify.check(signs, certify.Embedding(tmp_path / "queries.csv", bits), packed=True).margin.lower > 0


def test_the_command_says_which_metric_and_why(cli, tmp_path):
    np.save("truth.npy", best(SCORES["dot"]))
    path = benchmark(tmp_path / "v.h5", "ip")
    command = ("sizes", "truth.npy", "--documents", path, "--queries", path, "--index", "int8")
    assert "scored by dot, since the file declares dot" in cli(*command).err
    assert "scored by cosine, as --similarity says" in cli(*command, "--similarity", "cosine").err


def test_the_order_of_bits_is_asked_for_where_it_matters(tmp_path):
    path, truth = binary_index(tmp_path / "v.faiss"), best(QUERIES @ SIGNS.T)
    for ask in (
        lambda: full_size(truth, path),
        lambda: full_size(truth, DOCUMENTS, variants={"v": (path, 8)}),
        lambda: certify.audit(truth, path, truncate=12),
        lambda: certify.sizes(truth, path, binary_index(tmp_path / "q.faiss", QUERIES), index="first12"),
        lambda: certify.check(truth, certify.Embedding(QUERIES, path)),
    ):
        with pytest.raises(InputError, match=r"--bit-order little .* --bit-order big"):
            ask()
    row = full_size(truth, path, bit_order="little")
    assert (row.recall, row.bytes_per_vector) == (1, 8) and full_size(truth, path, bit_order="big").recall < 0.3
    queries, scores = binary_index(tmp_path / "q.faiss", QUERIES), np.sign(QUERIES) @ SIGNS.T
    assert full_size(scores == scores.max(axis=1, keepdims=True), path, queries).ndcg_at_10 == pytest.approx(1)
    checked = certify.check(QUERIES @ SIGNS.T > 0, certify.Embedding(QUERIES, path), bit_order="little")
    assert checked.margin.lower > 0


def test_a_digest_settles_how_documents_are_read(cli, tmp_path):
    truth, codes = best(QUERIES @ SIGNS.T), np.packbits(DOCUMENTS > 0, axis=1)
    binary_index(tmp_path / "v.faiss")
    np.save("uint8.npy", codes)
    np.save("int8.npy", codes.view(np.int8))
    for documents, options, flags in (
        ("v.faiss", {"bit_order": "little"}, ["--bit-order", "little"]),
        ("v.faiss", {}, []),
        ("uint8.npy", {"packed": True}, ["--packed"]),
        ("uint8.npy", {"packed": False}, ["--no-packed"]),
        ("int8.npy", {"packed": False}, []),
    ):
        certify.audit(truth, documents, sample=1, store_documents=False, **options).save(tmp_path / "audit")
        assert "verified" in cli("verify", "audit", "--documents", documents, *flags).out
        assert "Wrote" in cli("report", "audit", "--documents", documents, "--pictures", 0, *flags).err
    with pytest.raises(CertificateRejected, match="other document vectors"):
        certify.verify("audit", documents="int8.npy", packed=True)


@pytest.mark.parametrize("order", ["big", "little"])
def test_padding_bits_add_to_no_score(order):
    documents, queries = DOCUMENTS[:, :60], QUERIES[:, :60]
    codes = [np.packbits(side > 0, axis=1, bitorder=order) for side in (documents, queries)]
    options = {"packed": True, "bit_order": order}
    assert full_size(best(queries @ np.sign(documents).T), codes[0], queries, **options).recall == 1
    assert full_size(best(np.sign(queries) @ unit(documents).T), documents, codes[1], **options).recall == 1
    with pytest.raises(InputError, match="padding, which would act as a threshold"):
        certify.audit(best(SCORES["dot"]), codes[0], queries, threshold="zero", **options)
    with pytest.raises(InputError, match="query vectors have 58 dimensions"):
        full_size(best(SCORES["dot"]), codes[0], queries[:, :58], **options)


@pytest.mark.parametrize("stored", [np.asarray, np.uint8, np.int8, lambda bits: np.packbits(bits, axis=1)])
def test_hamming_distance_in_hdf5(tmp_path, stored):
    path = benchmark(tmp_path / "v.hdf5", "hamming", stored(DOCUMENTS > 0), stored(QUERIES > 0))
    distances = ((QUERIES > 0)[:, None] != (DOCUMENTS > 0)).sum(axis=2)
    row = full_size(distances == distances.min(axis=1, keepdims=True), path, path)
    assert (row.ndcg_at_10, row.bytes_per_vector) == (pytest.approx(1), stored(DOCUMENTS > 0).shape[1])
    assert np.array_equal(read_vectors(path).vectors, SIGNS)


def test_sizes_count_the_bytes_as_stored(tmp_path):
    codes, truth = np.clip(128 + 20 * DOCUMENTS, 0, 255).astype(np.uint8), best(SCORES["dot"])
    narrow = torch.tensor(DOCUMENTS).to(torch.float8_e4m3fn)
    save_file({"embeddings": narrow}, tmp_path / "v.safetensors")
    sources = {
        "u8bin": save_bin(tmp_path / "v.u8bin", codes),
        "hdf5": benchmark(tmp_path / "v.h5", "euclidean", codes),
        "float8": narrow,
        "safetensors": tmp_path / "v.safetensors",
        "int16": codes.astype(np.int16),
    }
    found = certify.compare(truth, {name: (source, QUERIES) for name, source in sources.items()}).models
    assert {own.name: own.bytes_per_vector for own in found} == dict.fromkeys(sources, 64) | {"int16": 128}
    assert not {"float16", "int8", "sq8"} & {row.name for row in certify.sizes(truth, sources["u8bin"], QUERIES).rows}


@pytest.mark.parametrize("declared", [200, 10**9])
def test_a_crop_has_the_count_in_its_name(tmp_path, declared):
    path = save_bin(tmp_path / "base.1B.fbin.crop_nb_200", DOCUMENTS, count=declared)
    assert np.array_equal(read_vectors(path).vectors, DOCUMENTS)
    with pytest.raises(InputError, match="201 vectors of 64 dimensions take"):
        read_vectors(path.rename(tmp_path / "base.1B.fbin.crop_nb_201"))
    save_bin(tmp_path / "base.1B.fbin", DOCUMENTS)
    with pytest.raises(InputError, match="not the shards of one set"):
        read_vectors(tmp_path)


def test_an_ibin_holds_neighbours_with_or_without_distances(tmp_path):
    neighbours = np.int32([[4, 0, 1], [2, 3, 0]])
    for tables in ([neighbours], [neighbours, np.float32([[1, 2, 3], [4, 5, 6]])]):
        matrix = certify.read_matrix(save_bin(tmp_path / "truth.ibin", *tables), top_k=2)
        assert matrix.positives.toarray().astype(int).tolist() == [[1, 0, 0, 0, 1], [0, 0, 1, 1, 0]]
    with pytest.raises(InputError, match="--top-k"):
        certify.read_matrix(tmp_path / "truth.ibin")
    with pytest.raises(InputError, match="pass --corpus-size 200"):
        full_size(matrix, DOCUMENTS, QUERIES[:2])


def test_beirs_id_map_goes_by_the_labels_of_the_index(tmp_path):
    (ids := tmp_path / "my-index.flat.tsv").write_bytes(b'beir-docid\tfaiss-docid\r\nb\t1\r\n"c""x"\t2\r\na\t0\r\n')
    assert read_vectors(flat_index(tmp_path / "v.faiss", 0, DOCUMENTS[:3]), ids).ids == ("a", "b", 'c"x')
    mapped = flat_index(tmp_path / "v.faiss", 0, DOCUMENTS[:3], np.array([2, 0, 1]))
    assert read_vectors(mapped, ids).ids == ('c"x', "a", "b")
    (resaved := tmp_path / "map.csv").write_text("My index\nFAISS-docid;BEIR-docid\n1;b\n2.0;007\n0;#a\n")
    assert read_vectors(DOCUMENTS[:3], resaved).ids == ("#a", "b", "007")
    resaved.write_text("beir-docid\tfaiss-docid\n#a b, c\t0\n1.50\t1\n")
    assert read_vectors(DOCUMENTS[:2], resaved).ids == ("#a b, c", "1.50")
    for count, message in ((4, "no row has the faiss-docid 3"), (2, "3 ids for 2 vectors")):
        with pytest.raises(InputError, match=message):
            read_vectors(DOCUMENTS[:count], ids)


class Dataset:
    """Like a `datasets.Dataset` after `select`, it keeps its whole table, and an order of rows beside it."""

    def __init__(self, data, order, kind=None):
        self.data, self.order, self.num_rows, self.format = data, order, len(order), {"type": kind}

    def with_format(self, kind):
        return Dataset(self.data, self.order, kind)

    def __getitem__(self, rows):
        assert self.format["type"] == "arrow"
        return self.data.take(self.order[rows])


def test_a_dataset_is_read_in_its_own_order():
    data, order = pa.table({"_id": [*"abc"], "emb": list(DOCUMENTS[:3])}), np.array([2, 0])
    assert read_vectors(Dataset(data, order)).sha256 == read_vectors(DOCUMENTS[order], [*"ca"]).sha256
    with pytest.raises(InputError, match="has a transform"):
        read_vectors(Dataset(data, order, "custom"))
