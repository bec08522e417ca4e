"""What a user may choose. Each field holds an option's default, rule and help, and the commands that take it.

The commands build their flags from these fields, and certificates record them. Loads nothing, so that `--help` can
use it.
"""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from certify import option_rules as rules
from certify.errors import InputError
from certify.option_rules import Table, choice, flag, number, option, text, whole

GAP = 1e-3
STEPS = 100_000  # of a baseline trainer, as in the paper
TOP_K = 10
TOLERANCE = 0.01
BASELINES = ("sigmoid", "infonce")
METHODS = ("auto", *BASELINES, "vandermonde", "trigonometric", "simplex", "khatri-rao", "gaussian", "projection")
QUANTIZATIONS = ("float16", "int8", "int4", "binary")
THRESHOLD = choice(("zero", "global", "per-query"))
THRESHOLD_HELP = "What separates positives from negatives: zero, one threshold for all pairs, or one for each query."
MOST_VARIANTS = 500  # of an audit
MOST_DOCUMENTS = 50_000_000  # the checker's limit on a side of the matrix

# Groups of commands.
EMBEDDING = ("run", "embed", "batch")
TRAINING = (*EMBEDDING, "curve")
SDP = (*TRAINING, "margin")
QUESTIONS = (*SDP, "rank")
AUDIT = ("audit",)
SIZING = (*AUDIT, "sizes")
COMPARE = ("compare",)
MEASURING = (*SIZING, *COMPARE)
CHECK = ("check",)
MATCHING = (*MEASURING, *CHECK, "run", "embed")  # vectors to the rows and columns of a matrix
VERIFYING = ("verify", "report")
PLAN = ("plan",)
READING = (*QUESTIONS, *MEASURING, *CHECK, *PLAN, "info")

# What `--format` may say of a table or an array, whatever kind of file holds it.
JUDGEMENTS = ("qrels", "pairs", "triples")
DENSE = {"dense": None, "dense-named": True, "dense-bare": False}  # whether numbers at the edge are names
LAYOUTS = (*JUDGEMENTS, "training", "topic", "lists", "sets", "scores", "distances", *DENSE)
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "double-colon": "::", "space": " "}


@dataclass(frozen=True, kw_only=True)
class Options(Table):
    """How to answer a question."""

    dim: int | None = option(
        None,
        rules.DIMENSION,
        ("run", "embed", *CHECK),
        "The dimension of the embedding.",
        help_in={"check": "The dimension to give a verdict on. [default: that of the vectors]"},
        noun="the dimension",
        flags=("--dim", "-d"),
        required_in=("embed",),
    )
    dims: tuple[int, ...] = option(
        (), rules.DIMENSIONS, ("curve",), "The dimensions. [default: a few, from the sign rank up]", noun="--dims"
    )
    target_margin: float | None = option(
        None,
        number("M", "above 0, and at most 1", lambda margin: 0 < margin <= 1),
        ("curve",),
        "Find the dimension that this margin needs.",
    )
    keep: float | None = option(
        None,
        number("SHARE", "above 0 and below 1", lambda share: 0 < share < 1),
        ("curve",),
        "The same for a share of the best margin, as 0.9.",
        noun="the share to keep",
    )
    gap: float | None = option(  # None is unset: only then may `embed` loosen it
        None,
        number("G", "above 0 and below 1", lambda gap: 0 < gap < 1),
        SDP,
        f"Stop once (upper - lower) / upper of the best margin is proved to be this. [default: {GAP}]",
    )
    rule: str = option("zero", THRESHOLD, (*SDP, *CHECK), THRESHOLD_HELP, noun="threshold", keyword="threshold")
    exact: bool = option(
        False,
        rules.STRICT_SWITCH,
        ("run", "embed", "rank", *CHECK),
        "Also find small integer vectors, and check them in exact arithmetic. --save-embedding then writes those.",
        noun="exact",
        help_in={"check": "Check floats in exact arithmetic too, and read a .txt file as a bare table of numbers."},
    )
    temperature: float | None = option(
        None,
        number("T", "a number from 1e-06 to 1e+06", lambda temperature: 1e-6 <= temperature <= 1e6),
        CHECK,
        "Also bound the sigmoid and InfoNCE losses of the vectors, whose logits are cosines over this.",
    )
    bias: float | None = option(
        None,
        number("B", "a finite number", lambda _: True),
        CHECK,
        "What the sigmoid loss takes from each logit. [default: that of the threshold]",
    )
    spectral: bool = option(
        False, rules.SWITCH, ("run", "margin", "batch"), "Add the paper's unweighted spectral bound (Theorem 1.2)."
    )
    method: str = option(
        "auto", choice(METHODS, "NAME"), EMBEDDING, f"How to find the embedding: {', '.join(METHODS)}."
    )
    steps: int | None = option(
        None, whole("N", 1, 2**63 - 1), EMBEDDING, f"For sigmoid and infonce. [default: {STEPS}]"
    )
    quantize: str | None = option(
        None, choice(QUANTIZATIONS), EMBEDDING, "Quantize the vectors, and certify the result.", noun="quantization"
    )
    device: str = option(
        "auto",
        choice(("auto", "cpu", "cuda", "mps")),
        (*SDP, *MEASURING),
        "Where to train, and to solve a large SDP.",
        help_in=dict.fromkeys(MEASURING, "Where to scan the corpus."),
    )

    threshold: str = option(
        "per-query", choice(("per-query", "zero")), AUDIT, "Positives outrank negatives, or are the scores above zero."
    )
    goal: str = option(
        "all",
        choice(("all", "top-k", "first")),
        AUDIT,
        "What serves a query: all positives first, all in the top k, or one at the top.",
    )
    similarity: str | None = option(
        None,
        choice(("cosine", "dot", "euclidean")),
        (*MEASURING, *CHECK),
        "How to score. [default: as the vectors' file declares, or else cosine]",
        help_in={"check": "Give cosine to check the vectors' directions, whatever metric their file declares."},
    )
    turns: bool = option(
        True,
        rules.STRICT_SWITCH,
        AUDIT,
        "With --queries, find how far each must turn, and the control.",
        noun="turns",
        flags=("--turns/--no-turns",),
    )
    all_subsets: int | None = option(
        None,
        whole("K", 1),
        AUDIT,
        "In place of judgements: can the index return every set of K documents?",
        noun="--all-subsets",
    )
    isometry_order: int | None = option(
        None, whole("S", 1), AUDIT, "Of the restricted isometry constant. [default: 3 K]", noun="--isometry-order"
    )
    truncate: tuple[int | None, ...] = option(
        (None,),
        rules.variants("D,...", rules.DIMENSION),
        AUDIT,
        "Keep this many leading dimensions; `full` keeps all.",
        noun="truncate",
    )
    quantizations: tuple[str | None, ...] = option(
        (None,),
        rules.variants("TYPE,...", choice(QUANTIZATIONS)),
        AUDIT,
        f"Quantize to {', '.join(QUANTIZATIONS)}; `none` does not.",
        noun="quantization",
        keyword="quantize",
    )
    index: tuple[str | None, ...] = option(
        (None,),
        rules.variants("NAME,...", rules.INDEX),
        SIZING,
        "Also measure these indexes, as in pca128+int8,asymmetric,pq48; `auto` stands for a ladder of them.",
        noun="an index",
        help_in={
            "sizes": "The indexes to measure, as in pca128+int8,asymmetric,pq48. [default: auto, a ladder of them]"
        },
    )
    rescore: tuple[int | None, ...] = option(
        (None,),
        rules.variants("N,...", whole("N", 1, 10_000)),
        SIZING,
        "Also measure each index with its top N scored again at full size.",
        noun="rescore",
    )
    tolerance: float = option(
        TOLERANCE,
        rules.SHARE,
        MEASURING,
        "The share of the quality that a smaller index may lose, as 0.01 or 1%.",
        help_in={"compare": "The share of the baseline's quality that another system may lose, as 0.01 or 1%."},
    )
    metric: str | None = option(
        None,
        rules.METRIC,
        MEASURING,
        "The measure of quality, by its name in ir_measures, as R@100 or RR@10. [default: nDCG@10]",
        help_in={"audit": "The measure for the table of indexes, as R@100 or RR@10. [default: nDCG@10]"},
    )
    baseline: str | None = option(
        None,
        text("NAME", "the name of a system"),
        COMPARE,
        "Exit with 1 if another system is shown to be worse than this one by more than --tolerance.",
    )
    chunks: bool = option(
        False, rules.STRICT_SWITCH, COMPARE, "A document may have several vectors under its id, and scores by the best."
    )
    top_k: int = option(
        TOP_K,
        whole("K", 1, 10_000),
        MEASURING,
        "For recall. If MATRIX is a run, each query's best K are also its positives.",
        noun="k",
        flags=("--top-k", "-k"),
        help_in={"audit": "For recall, the goal top-k, the top k that stays, and the positives of a run."},
    )
    packed: bool | None = option(
        None,
        rules.STRICT_SWITCH,
        (*MATCHING, *VERIFYING),
        "Whether vectors of int8 or uint8 are packed bits, as in binary and ubinary. [default: refuse if in doubt]",
        flags=("--packed/--no-packed",),
        help_in=dict.fromkeys(VERIFYING, "Whether the vectors are packed bits, as the audit was told."),
    )
    bit_order: str | None = option(
        None,
        choice(("big", "little")),
        (*MATCHING, *VERIFYING),
        "Of packed bits: big for numpy's packbits and sentence-transformers, little for FAISS's real_to_binary.",
    )
    by_position: bool = option(
        False, rules.STRICT_SWITCH, MATCHING, "If MATRIX has no ids, take vectors that have names in their order."
    )
    ignore_identical_ids: bool | None = option(
        None,
        rules.STRICT_SWITCH,
        MEASURING,
        "Whether a query passes over the document with its own id, as in BEIR. [default: refuse if most find it first]",
        flags=("--ignore-identical-ids/--keep-identical-ids",),
    )
    skip_missing: bool = option(
        False, rules.STRICT_SWITCH, MEASURING, "Go on without judged documents that have no vector."
    )
    count_empty: bool = option(
        False, rules.STRICT_SWITCH, MEASURING, "Count queries without positives in the means, as trec_eval does."
    )
    lipschitz: float | None = option(
        None,
        number("L", "a number from 1e-50 to 1e+50", lambda constant: 1e-50 <= constant <= 1e50),
        AUDIT,
        "Of the encoders. Turns margins into a radius for the inputs.",
        noun="the Lipschitz constant",
    )
    sample: int | None = option(None, whole("N", 1), MEASURING, "Take this many queries, drawn with the seed.")
    store_documents: bool | None = option(
        None,
        rules.SWITCH,
        AUDIT,
        "What the certificate holds. [default: the vectors, up to 16 MB]",
        flags=("--store-documents/--digest-only",),
    )

    solver: str = option(
        "auto",
        choice(("auto", "scs", "clarabel", "mosek")),
        (*SDP, *AUDIT),
        "Our own SDP and QP solvers, or one through cvxpy.",
    )
    seed: int = option(0, whole("N", 0), (*QUESTIONS, *MEASURING, "generate"), "Seeds every random choice.")
    time_limit: float | None = option(
        None,
        number("SECONDS", "a positive number of seconds", lambda seconds: seconds > 0),
        (*QUESTIONS, *AUDIT),
        "For the whole command. Spare time buys restarts. [default: until each stage stalls, within 600]",
        help_in={
            "batch": "For each job. [default: until each stage stalls, within 600]",
            "audit": "Queries that are left stay undecided. [default: 600]",
        },
    )

    @staticmethod
    def noun(keyword: str) -> str:
        return f"the {keyword.replace('_', ' ')}"

    def __post_init__(self) -> None:
        """The rules that concern several options."""
        super().__post_init__()
        if self.dim is None and (self.method != "auto" or self.quantize):
            raise InputError("a method or a number format needs a dimension")
        if self.method in BASELINES:
            object.__setattr__(self, "steps", self.steps or STEPS)
        elif self.steps:
            raise InputError(
                f"only the methods {' and '.join(BASELINES)} take a number of steps; the others stop by themselves"
            )
        object.__setattr__(self, "dims", tuple(sorted(self.dims)))
        if self.keep and self.target_margin:
            raise InputError("give a target margin or a share to keep, not both")
        if self.keep:  # with a wider gap, no dimension could be proved enough
            object.__setattr__(self, "gap", min(self.gap or GAP, (1 - self.keep) / 2))
        if (self.spectral or self.exact) and self.rule != "zero":
            raise InputError(
                f"{'the spectral bound is' if self.spectral else 'integer vectors are'} about threshold zero"
            )
        if self.exact and self.quantize:
            raise InputError("vectors are either quantized or exact")
        if self.bias is not None and not (self.temperature and abs(self.bias) * self.temperature <= 2):
            raise InputError("a bias needs a temperature, and their product is a threshold from -2 to 2")
        if self.isometry_order and not self.all_subsets:
            raise InputError("--isometry-order needs --all-subsets")
        if self.all_subsets and (self.threshold != "per-query" or self.goal != "all" or self.ignore_identical_ids):
            raise InputError("--all-subsets takes no other threshold, goal or rule for ids")
        if self.goal != "all" and self.threshold == "zero":
            raise InputError(f"the goal {self.goal} is about ranks, so it needs --threshold per-query")
        if len(self.truncate) * len(self.quantizations) > MOST_VARIANTS:
            raise InputError(f"an audit takes at most {MOST_VARIANTS} variants")

    @classmethod
    def of(cls, command: str, keywords: Mapping[str, Any], **others: Any) -> Self:
        """From a function's arguments, which must hold each option that the command takes."""
        return cls(**{part.name: keywords[keyword] for keyword, part, _ in cls.declared(command)}, **others)

    @property
    def trains(self) -> bool:
        return self.dim is not None and self.method in ("auto", *BASELINES)

    def beside(self, workers: object) -> Self:
        """With workers, a GPU that is named is theirs, and this machine need not have one."""
        return self if workers is None or self.device == "cpu" else replace(self, device="auto")

    def record(self, *commands: str) -> dict[str, Any]:
        """The options of these commands, as JSON."""
        values = vars(self) | {"gap": self.gap or GAP}
        return {keyword: _as_json(values[part.name]) for keyword, part, _ in self.declared(*commands)}


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Table):
    """The sizes of a task that is not written down, and what is asked about it."""

    documents: int | None = option(
        None, whole("N", 2, 10**30), PLAN, "The size of the corpus, as 1e9. [default: that of MATRIX]"
    )
    relevant: int | None = option(
        None,
        whole("K", 1, 10**9),
        PLAN,
        "Every set of this many documents is a query. With --queries, the most positives that one has.",
    )
    queries: int | None = option(
        None, whole("Q", 1, 10**30), PLAN, "Plan for any this many different queries, in place of all subsets."
    )
    margin: float | None = option(
        None,
        number("M", "a number from 1e-300 to 1", lambda margin: 1e-300 <= margin <= 1),
        PLAN,
        "The margin wanted. [default: half the best]",
    )
    quantize: str | None = option(
        None, choice(QUANTIZATIONS), PLAN, "Want the margin that survives this number format."
    )
    dim: tuple[int, ...] = option(
        (),
        replace(rules.DIMENSIONS, typed=list[str], metavar="D[,D...]"),
        PLAN,
        "Ask the other way round: which margins do these dimensions give?",
        flags=("--dim", "-d"),
    )
    threshold: str = option("zero", THRESHOLD, PLAN, THRESHOLD_HELP)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.margin and self.quantize:
            raise InputError("give either --margin or --quantize, which picks the margin")


def _separator(given: str) -> str | None:
    return next((name for name, sign in SEPARATORS.items() if given.lower() in (name, sign)), None)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Table):
    """What the user settles where a file leaves it open."""

    format: str | None = option(
        None,
        text("NAME", "the name of a format", str.lower),
        READING,
        "Instead of going by the content: a kind of file, such as npz, mtx, jsonl, trec or csv; or what a table holds: "
        f"{', '.join(LAYOUTS)}.",
    )
    key: str | None = option(None, text("NAME", "a name"), READING, "Which array, variable, sheet or split to read.")
    columns: tuple[str, ...] | None = option(
        None, rules.COLUMNS, READING, "The columns of query, document, grade and rank, by name or by number from 1."
    )
    separator: str | None = option(
        None,
        text("NAME", f"one of {', '.join(SEPARATORS)}", _separator),
        READING,
        f"What stands between the columns of a text: {', '.join(SEPARATORS)}. [default: as its lines show]",
    )
    blank: str | None = option(None, rules.ZERO, READING, "Read blank cells as 0.")
    header: bool | None = option(
        None,
        rules.STRICT_SWITCH,
        READING,
        "Whether the table's first row names its columns. [default: as the rows below it show]",
        flags=("--header/--no-header",),
    )
    top_k: int | None = option(  # the commands that measure have a --top-k of their own, which serves for both
        None,
        whole("K", 1),
        (*QUESTIONS, *CHECK, *PLAN, "info"),
        "MATRIX is a run or a list of neighbours: each query's best K are its positives.",
    )
    min_grade: float | None = option(
        None,
        number("G", "a finite number", lambda grade: abs(grade) < 1e300),
        READING,
        "The least grade of a positive. [default: any above 0]",
    )
    graph: bool = option(False, rules.STRICT_SWITCH, READING, "Read pairs as the edges of a square adjacency matrix.")
    no_diagonal: bool = option(
        False, rules.STRICT_SWITCH, READING, "Free each node's pair with itself: it constrains nothing."
    )
    transpose: bool = option(False, rules.STRICT_SWITCH, READING, "The file has documents by queries.")
    corpus: Path | None = option(None, rules.FILE, READING, "Add the documents of this corpus that MATRIX leaves out.")
    corpus_size: int | None = option(
        None, whole("N", 1, MOST_DOCUMENTS), READING, "Add documents without positives until there are N."
    )
    unjudged: str | None = option(
        None,
        text("negative|ignore", "negative or ignore", {"negative": "negative", "ignore": "ignore"}.get),
        READING,
        "What a pair is that the file does not list. [default: negative]",
    )
    ignore: Path | None = option(
        None, rules.FILE, READING, "Free the pairs that this file lists: they constrain nothing."
    )

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        """From values that may be anything: a caller's keywords, or a stranger's record."""
        known = [keyword for keyword, _, _ in cls.declared()]
        if unknown := given.keys() - known:
            raise InputError(f"{min(unknown)!r:.40} is no reading option; there are {', '.join(known)}")
        options = cls(**{keyword: value for keyword, value in given.items() if value is not None})
        if options.corpus and options.corpus_size:
            raise InputError("give either --corpus or --corpus-size")
        if options.top_k and options.min_grade is not None:
            raise InputError("give either --top-k or --min-grade")
        return options

    @property
    def unnamed(self) -> str:
        """In an audit, the documents that the matrix does not name are like its other unjudged pairs."""
        return "free" if self.unjudged == "ignore" else "negative"

    @property
    def is_cut(self) -> bool:
        """Whether the user has said which numbers count as relevant, so that none need look like a grade."""
        return bool(self.top_k) or self.min_grade is not None

    def refuse(self, subject: str, *names: str) -> None:
        """An option that could have no effect is a sign that the input is not what the user thinks."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"{flag(name)} does not apply to {subject}")

    def record(self) -> dict[str, Any]:
        """The options that were given, as JSON."""
        values = ((keyword, getattr(self, part.name), part.default) for keyword, part, _ in self.declared())
        return {keyword: _as_json(value) for keyword, value, default in values if value is not default}

    def __str__(self) -> str:
        """As they are typed."""
        words = []
        for name, value in self.record().items():
            spelled = ",".join(value) if type(value) is list else f"{value:.15g}" if type(value) is float else value
            switch = flag(name if value else f"no_{name}")
            words += [switch] if isinstance(value, bool) else [flag(name), str(spelled)]
        return shlex.join(words)


def _as_json(value: Any) -> Any:
    """Of another file only the name is kept."""
    return list(value) if isinstance(value, tuple) else value.name if isinstance(value, Path) else value


def worker_count(jobs: Any) -> int | None:
    return None if jobs is None else int(whole("N", 1).check("the number of jobs", jobs))
