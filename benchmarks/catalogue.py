"""One `certify batch --dim 20 --time-limit 60` of every public matrix that needs no options, and then `verify`."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, data_file, header, row
from certify.report.numbers import at_least, at_most

# By file: the benchmark's name, and who made and labelled it.
ASSESSED = "Its authors and assessors"
CREDITS = {
    "limit-small.qrels.jsonl": ("LIMIT-small", "Weller, Boratko, Naim and Lee"),
    "limit.qrels.jsonl": ("LIMIT", "Weller, Boratko, Naim and Lee"),
    "qrels.cacm.txt": ("CACM", ASSESSED),
    "cranqrel": ("Cranfield", "Cleverdon"),
    "qrels.beir-v1.0.0-nfcorpus.test.txt": ("NFCorpus", ASSESSED),
    "qrels.beir-v1.0.0-scifact.test.txt": ("SciFact, test", "Wadden et al."),
    "beir-scifact.train.tsv": ("SciFact, train", "Wadden et al."),
    "qrels.beir-v1.0.0-scidocs.test.txt": ("SciDocs", ASSESSED),
    "qrels.beir-v1.0.0-fiqa.test.txt": ("FiQA", ASSESSED),
    "qrels.beir-v1.0.0-hotpotqa.test.txt": ("HotpotQA", ASSESSED),
    "qrels.msmarco-passage.dev-subset.txt": ("MS MARCO", ASSESSED),
    "qrels.dl19-passage.txt": ("TREC DL19", ASSESSED),
    "cora.cites": ("Cora", "McCallum et al."),
    "yeast_train.txt": ("yeast", "Elisseeff and Weston"),
    "emotions.mat": ("emotions", "Trohidis et al."),
    "bibtex.npz": ("BibTeX", "Katakis et al."),  # its .mat needs options
    "karate.mtx": ("karate", "Zachary"),
    "ash219.mtx": ("ash219", "Askenazi"),
    "island_bird_presence_absence.csv": ("birds", "Kristensen, Sin, Lim, Rheindt and Chisholm"),
}


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = map(data_file, CREDITS)
        process = command("batch", *files, "--dim", 20, "--time-limit", 60, "-o", folder, "--json", "--quiet")
        checking = command("verify", folder, "--quiet")
    header(
        "Benchmark", "Queries x documents", "Best margin", "Sign rank", "Margin in dimension 20", "Made and labelled by"
    )
    jobs = json.loads(process.output)["jobs"]
    for job in jobs:
        name, credit = CREDITS[Path(job["input"]).name]
        matrix, margin, rank, found = (job["summary"][key] for key in ("matrix", "margin", "sign_rank", "embedding"))
        row(
            name,
            "{queries:,} x {documents:,}".format(**matrix),
            f"{at_least(margin['lower'], 4)} to {at_most(margin['upper'], 4)}",
            rank["lower"] if rank["lower"] == rank["upper"] else "{lower} to {upper}".format(**rank),
            at_least(found["margin"]["lower"], 4),
            credit,
        )
    print(f"\n{len(jobs)} jobs took {process.seconds:.0f} s, and verifying them all {checking.seconds:.0f} s.")
