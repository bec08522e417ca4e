"""The manual's examples run, its links lead somewhere, and the stored certificates still verify."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import certify
from certify.proof.kinds import KINDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STORED = sorted((ROOT / "tests" / "certificates").glob("*.cert.npz"))
# Examples that need what a test does not have.
NEEDS_MORE = re.compile(r"sentence_transformers|dask|distributed|^(make|pip) ", re.MULTILINE)


def examples(page):
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in blocks if not NEEDS_MORE.search(code)]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_a_pages_examples_run_in_turn(cli, page):
    Path("qrels.txt").write_text("a 0 x 2\na 0 y 1\nb 0 y 2\nc 0 z 3\n")
    names = {"certify": certify}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            outcome = cli(*arguments)
            assert (program, outcome.status) == ("certify", 0), (line, outcome.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_stored_certificate_still_verifies(path):
    """These files are never regenerated: every later release must open them."""
    with np.load(path) as file:
        assert certify.verify(path).summary() == json.loads(file["manifest.json"])["summary"]


def test_the_stored_certificates_hold_every_kind_of_witness_and_every_section():
    certificates = [certify.verify(path) for path in STORED]
    assert {witness.kind for certificate in certificates for witness in certificate.witnesses} == set(KINDS)
    sections = {name for certificate in certificates for name in certificate.summary()}
    assert sections == {"matrix", "margin", "sign_rank", "embedding", "curve", "target", "audits"}
    assert any(certificate.matrix.free for certificate in certificates)
