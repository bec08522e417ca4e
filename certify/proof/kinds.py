"""Every kind of witness that a certificate file may hold."""

from certify.proof import audit
from certify.proof.witness import Witness
from certify.proof.witnesses.dimension.as_trained import AsTrained
from certify.proof.witnesses.dimension.caps import Caps
from certify.proof.witnesses.dimension.delsarte import Delsarte, InducedMatching
from certify.proof.witnesses.dimension.packing import Volume
from certify.proof.witnesses.dimension.shattered_packing import ShatteredPacking
from certify.proof.witnesses.margin.block_dual import BlockDual
from certify.proof.witnesses.margin.dual import Dual
from certify.proof.witnesses.margin.embedding import Embedding
from certify.proof.witnesses.margin.hull import HullWeights
from certify.proof.witnesses.margin.losses import Losses
from certify.proof.witnesses.margin.spectral_dual import SpectralDual
from certify.proof.witnesses.rank.blocks import Blocks
from certify.proof.witnesses.rank.counting import PatternCount
from certify.proof.witnesses.rank.degeneracy import Degeneracy
from certify.proof.witnesses.rank.forster import Forster, WeightedForster
from certify.proof.witnesses.rank.integer_factors import IntegerFactors
from certify.proof.witnesses.rank.order import SignChanges
from certify.proof.witnesses.rank.refutation import Refutation
from certify.proof.witnesses.rank.shattering import ShatteredSet
from certify.proof.witnesses.rank.vc_set import VCSet

_WITNESSES: tuple[type[Witness], ...] = (
    Embedding,
    Dual,
    SpectralDual,
    BlockDual,
    HullWeights,
    ShatteredSet,
    SignChanges,
    PatternCount,
    VCSet,
    Forster,
    WeightedForster,
    Refutation,
    Degeneracy,
    Blocks,
    Volume,
    Caps,
    ShatteredPacking,
    Delsarte,
    InducedMatching,
    AsTrained,
    IntegerFactors,
    Losses,
    *audit.WITNESSES,
)
KINDS = {witness.kind: witness for witness in _WITNESSES}
