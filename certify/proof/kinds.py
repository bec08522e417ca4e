"""Every kind of witness that a certificate file may hold."""

from certify.proof import audit
from certify.proof.as_trained import AsTrained
from certify.proof.block_dual import BlockDual
from certify.proof.blocks import Blocks
from certify.proof.counting import PatternCount, VCSet
from certify.proof.degeneracy import Degeneracy
from certify.proof.dual import Dual, SpectralDual
from certify.proof.embedding import Embedding
from certify.proof.forster import Forster, WeightedForster
from certify.proof.hull import HullWeights
from certify.proof.order import SignChanges
from certify.proof.packing import Caps, ShatteredPacking, Volume
from certify.proof.shattering import ShatteredSet
from certify.proof.witness import Witness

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
    Degeneracy,
    Blocks,
    Volume,
    Caps,
    ShatteredPacking,
    AsTrained,
    *audit.WITNESSES,
)
KINDS = {witness.kind: witness for witness in _WITNESSES}
