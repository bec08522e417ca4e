"""For each kind of witness, a false claim or a malformed array is rejected."""

import functools
import json
import zipfile

import numpy as np
import pytest
from helpers import Forgery
from scipy.linalg import block_diag
from test_dimension_witnesses import HONEST

import certify
from certify import CertificateRejected, CertificateUnreadable, CertifyError
from certify.proof import audit
from certify.proof import certificate as checker
from certify.proof.claims import Evidence
from certify.proof.kinds import KINDS
from certify.proof.witnesses.margin.dual import Dual

_PAIRS = certify.generate("subsets", 7, 2).toarray()[1:]
MATRICES = {
    # With a repeated row, a complementary row and a repeated column.
    "main": np.vstack([_PAIRS, _PAIRS[:1], 1 - _PAIRS[1:2]])[:, [*range(7), 0]],
    "blocks": block_diag(*[np.array([[1, 1, 0], [0, 1, 1]])] * 12, np.eye(20, dtype=int)),
}


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("honest")
    certify.run(MATRICES["main"], 6, spectral=True).save(folder / "main")
    certify.best_margin(MATRICES["blocks"]).save(folder / "blocks")
    return folder


@pytest.fixture
def forge(honest):
    def take_apart(name="main", only=None):
        """With `only`, all else is removed, so that nothing but that witness can be at fault."""
        forgery = Forgery(honest / name)
        if only:
            place = max(k for k, entry in enumerate(forgery.manifest["witnesses"]) if entry["kind"] == only)
            renamed = json.dumps(forgery.manifest["witnesses"][place]).replace(f'"{place}.', '"0.')
            forgery.manifest["witnesses"] = [json.loads(renamed)]
            kept = {key: array for key, array in forgery.arrays.items() if key.startswith(("matrix.", f"{place}."))}
            forgery.arrays = {key.replace(f"{place}.", "0."): array for key, array in kept.items()}
            for section in ("margin", "sign_rank", "embedding"):
                forgery.summary.pop(section, None)
        return forgery

    return take_apart


@pytest.fixture
def verdict(tmp_path):
    """The reason for which a forgery is rejected, or None."""

    def judge(forgery):
        try:
            certify.verify(forgery.write(tmp_path / "forged.npz"))
        except CertificateRejected as error:
            return str(error)
        return None

    return judge


def at(summary, path):
    return functools.reduce(dict.get, path.split(), summary)


def test_the_honest_files_hold_every_kind_and_verify(forge, verdict):
    kinds = {entry["kind"] for name in MATRICES for entry in forge(name).manifest["witnesses"]}
    assert kinds | set(HONEST) == set(KINDS) - {witness.kind for witness in audit.WITNESSES}
    assert verdict(forge("main")) is None and verdict(forge("blocks")) is None


@pytest.mark.parametrize(
    ("name", "section", "key", "change"),
    [
        ("main", "margin", "lower", 1e-6),
        ("main", "margin", "upper", -1e-6),
        ("main", "margin", "spectral_upper", -1e-6),
        ("blocks", "margin", "lower", 1e-6),
        ("blocks", "margin", "upper", -1e-6),
        ("main", "embedding margin", "lower", 1e-6),
        ("main", "embedding margin", "upper", -1e-6),
        ("main", "embedding fixed_documents", "lower", 1e-6),
        ("main", "embedding fixed_documents", "upper", -1e-6),
        ("main", "sign_rank", "lower", 1),
        ("main", "sign_rank", "upper", -1),
    ],
)
def test_a_bound_may_be_loosened_but_not_tightened(forge, verdict, name, section, key, change):
    tighter, looser = forge(name), forge(name)
    at(tighter.summary, section)[key] += change
    at(looser.summary, section)[key] -= change
    assert "but proves only" in verdict(tighter)
    assert verdict(looser) is None


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("margin", "lower", float("nan")),
        ("margin", "upper", float("inf")),
        ("margin", "upper", True),
        ("margin", "lower", "0.1"),
        ("margin", "lower_source", "dual"),
        ("margin", "exact", True),
        ("margin", "hard_core", {"queries": [], "documents": []}),
        ("sign_rank", "lower", 2.5),
        ("embedding", "dim", 5),
        ("embedding", "dim", 10**400),
        ("embedding", "verdict", "impossible"),
        ("embedding", "verdict", "certain"),
        ("embedding", "reason", "dual"),
        ("embedding", "threshold", "per-query"),
        ("embedding", "vectors", 1),
        ("matrix", "positives", 1),
        ("matrix", "sha256", "0" * 64),
        ("", "curve", []),
        ("", "margin", 0.9),
    ],
)
def test_nothing_in_the_summary_is_believed(forge, verdict, section, key, value):
    forgery = forge()
    at(forgery.summary, section)[key] = value
    assert verdict(forgery)


def test_ids_are_covered_by_their_digest(forge, verdict):
    forgery = forge()
    forgery.ids["documents"] = list("abcdefgh")
    assert "another matrix" in verdict(forgery)


def flipped(name, row, column):
    ones = MATRICES[name].copy()
    ones[row, column] ^= 1
    return ones


@pytest.mark.parametrize(
    ("name", "kind"), [("main", "embedding"), ("blocks", "embedding")], ids=["dense", "sparse and in bulk"]
)
def test_an_embedding_depends_on_every_entry(forge, verdict, name, kind):
    lower = forge(name).summary["margin"]["lower"] / 10
    claim = {"lower": lower, "upper": 1.0, "lower_source": kind, "upper_source": "trivial"}
    forgery = forge(name, only=kind)
    forgery.summary["margin"] = claim | {"hard_core": None, "spectral_upper": None}
    assert verdict(forgery) is None
    entries = list(np.ndindex(MATRICES[name].shape))
    for row, column in entries[:: 1 + len(entries) // 200]:
        forgery.replace_matrix(flipped(name, row, column))
        assert verdict(forgery), (row, column)


def _heaviest(forgery):
    row, column = np.unravel_index(np.abs(forgery["multipliers"]).argmax(), forgery["multipliers"].shape)
    return forgery["queries"][row], forgery["documents"][column]


@pytest.mark.parametrize(
    ("name", "kind", "entry", "reason"),
    [
        ("main", "dual", _heaviest, "wrong sign"),
        ("main", "spectral_dual", lambda f: (5, np.abs(f["multipliers"][5, 1:]).argmax() + 1), "wrong sign"),
        ("blocks", "block_dual", lambda _: (22, 34), "wrong sign"),
        ("blocks", "block_dual", lambda _: (0, 40), "between two blocks"),
        ("main", "shattered_set", lambda f: (f["patterns"][3], f["members"][2]), "not shattered"),
    ],
)
def test_a_flipped_entry_that_the_witness_leans_on(forge, verdict, name, kind, entry, reason):
    forgery = forge(name, only=kind)
    assert verdict(forgery) is None
    forgery.replace_matrix(flipped(name, *entry(forgery)))
    assert reason in verdict(forgery)


def test_an_order_leans_on_the_entries(forge, verdict):
    forgery = forge(only="sign_changes")
    assert verdict(forgery) is None and not forgery.witness("sign_changes")["transposed"]
    ones = MATRICES["main"].copy()
    ones[0, forgery["order"]] = forgery["negations"] * (-1) ** np.arange(8) > 0
    forgery.replace_matrix(ones)
    assert "7 sign changes" in verdict(forgery)


def test_hull_weights_lean_on_the_entries(honest):
    certificate = certify.verify(honest / "main")
    hull, row = next(witness for witness in certificate.witnesses[::-1] if witness.kind == "hull_weights"), 10
    column = 1 + hull.weights.toarray()[row, 1:].argmax()
    limits = hull.check(certify.Matrix.full(flipped("main", row, column))).per_query
    assert abs(limits[row] - certificate.embedding.query_margins.upper[row]) > 1e-3


FLOATS = [
    *(("main", f"embedding.{part}") for part in ("queries", "documents")),
    *(("main", f"dual.{part}") for part in ("query_weights", "document_weights", "multipliers")),
    ("main", "spectral_dual.multipliers"),
    ("main", "hull_weights.weights.data"),
    *(("blocks", f"embedding.{part}") for part in ("queries", "sparse_queries.data", "sparse_documents.data")),
    *(("blocks", f"block_dual.{part}") for part in ("query_weights", "document_weights", "within", "between")),
]
INDICES = [
    *(("main", f"embedding.{side}_representatives") for side in ("query", "document")),
    ("main", "spectral_dual.query_representatives"),
    *(("main", part) for part in ("dual.queries", "dual.documents", "shattered_set.members", "shattered_set.patterns")),
    *(("main", part) for part in ("sign_changes.order", "hull_weights.weights.indices", "positives.indices")),
    *(("blocks", part) for part in ("block_dual.queries", "block_dual.documents", "sparse_queries.indices")),
]


def first_set_to(array, value):
    array = array.copy()
    array.flat[0] = value
    return array


@pytest.mark.parametrize(("name", "member"), FLOATS)
@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda x: first_set_to(x, np.nan), "NaN"),
        (lambda x: first_set_to(x, np.inf), "infinity"),
        (lambda x: x * 1e-170, "underflow"),
        (lambda x: x * 1e170, "overflow"),
        (lambda x: x.astype(np.float32), "float32"),
        (lambda x: x[:-1], ""),
        (lambda x: x[None], "shape"),
        (lambda x: -x, ""),
        (lambda x: 0 * x, ""),
    ],
    ids=["nan", "inf", "underflow", "overflow", "float32", "short", "extra axis", "wrong sign", "zero"],
)
def test_damaged_floats(forge, verdict, name, member, damage, reason):
    forgery = forge(name)
    forgery[member] = damage(forgery[member])
    assert reason in (verdict(forgery) or pytest.fail("accepted"))


@pytest.mark.parametrize(("name", "member"), INDICES)
@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda x: first_set_to(x, x[1]), ""),
        (lambda x: first_set_to(x, -1), "out of range"),
        (lambda x: first_set_to(x, 10**6), "out of range"),
        (lambda x: x.astype(float), "integers"),
        (lambda x: x[:-1], ""),
    ],
    ids=["repeated", "negative", "too large", "floats", "short"],
)
def test_damaged_indices(forge, verdict, name, member, damage, reason):
    forgery = forge(name)
    forgery[member] = damage(forgery[member])
    assert reason in (verdict(forgery) or pytest.fail("accepted"))


def test_the_hard_core_comes_from_the_dual_that_proves_the_bound(honest):
    certificate, one = certify.verify(honest / "main"), np.ones(1)
    idle = Dual(np.array([0]), np.array([0]), one, one, one[:, None])
    evidence = Evidence(
        certificate.matrix, [witness.check(certificate.matrix) for witness in (*certificate.witnesses, idle)]
    )
    with pytest.raises(CertificateRejected, match="but proves only"):
        evidence.margin(certificate.summary()["margin"])


@pytest.mark.parametrize("array", [np.zeros((2**59, 0)), np.zeros((0, 2**40)), np.zeros((0, 0)), np.zeros(9, "V0")])
def test_an_empty_array_with_a_vast_shape(forge, verdict, array):
    forgery = forge()
    forgery["embedding.queries"] = array
    assert "memory" not in verdict(forgery)


def test_a_zero_vector(forge, verdict):
    forgery = forge()
    forgery["embedding.documents"][2] = 0
    assert "zero vector" in verdict(forgery)


@pytest.mark.parametrize("value", [0, 2, -128])
def test_a_negation_must_be_a_sign(forge, verdict, value):
    forgery = forge()
    forgery["negations"][0] = value
    assert "+1 and -1" in verdict(forgery)


@pytest.mark.parametrize("name", MATRICES)
def test_every_member_and_field_is_needed(forge, verdict, name):
    for member in forge(name).arrays:
        forgery = forge(name)
        del forgery.arrays[member]
        assert "is missing" in verdict(forgery)
    for place, entry in enumerate(forge(name).manifest["witnesses"]):
        for key in entry:
            forgery = forge(name)
            forgery.manifest["witnesses"][place][key] = [key]
            assert verdict(forgery), key


def test_a_member_that_numpy_would_prefer_to_a_checked_one(forge, verdict):
    forgery = forge()
    forgery.extras["matrix.positives.indices"] = b"unchecked"
    assert "nothing refers to" in verdict(forgery)


@pytest.mark.parametrize("version", [0, 2, "1", 1.0, True, None])
def test_an_unknown_format_version(forge, tmp_path, version):
    forgery = forge()
    forgery.manifest["format_version"] = version
    with pytest.raises(CertificateUnreadable, match=r"format.version"):
        certify.verify(forgery.write(tmp_path / "forged.npz"))


def test_a_pickled_member_is_not_loaded(forge, verdict):
    forgery = forge()
    forgery["dual.queries"] = np.array([{}], dtype=object)
    assert "pickled" in verdict(forgery)


def test_a_repeated_key_in_the_manifest(honest, tmp_path):
    with zipfile.ZipFile(honest / "main") as source, zipfile.ZipFile(tmp_path / "forged.npz", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(
                name, content.replace(b'"lower":', b'"lower": 0.99, "lower":') if "json" in name else content
            )
    with pytest.raises(CertificateUnreadable, match="repeats a key"):
        certify.verify(tmp_path / "forged.npz")


@pytest.mark.parametrize("limit", ["MAX_WORK", "MAX_BYTES"])
def test_a_large_check_must_be_asked_for(honest, monkeypatch, limit):
    monkeypatch.setattr(checker, limit, 1000)
    with pytest.raises(CertificateUnreadable, match="--allow-large"):
        certify.verify(honest / "main")
    assert certify.verify(honest / "main", allow_large=True).sign_rank.lower == 5


def test_random_damage_is_refused_or_harmless(honest, tmp_path):
    content, rng = (honest / "main").read_bytes(), np.random.default_rng(0)
    summary, refused = certify.verify(honest / "main").summary(), 0
    for _ in range(300):
        damaged = bytearray(content)
        damaged[rng.integers(len(content))] ^= 1 << rng.integers(8)
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            assert certify.verify(tmp_path / "damaged").summary() == summary
        except CertifyError:
            refused += 1
    assert refused > 150
