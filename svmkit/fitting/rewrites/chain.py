"""The rewrites of a fit in their order, applied forwards and undone backwards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from svmkit.base.errors import NotCertifiedError, NotSeparableError
from svmkit.fitting.rewrites.base import Inputs, Rewrite, replace_throughout
from svmkit.fitting.rewrites.empty_columns import Narrowing
from svmkit.fitting.rewrites.encoding import Encoding
from svmkit.fitting.rewrites.objects import Numbering
from svmkit.fitting.rewrites.preparing import Preparing
from svmkit.model.multiclass import FittedModel
from svmkit.risk.formulation import Formulation, check_formulation

REWRITES: tuple[type[Rewrite], ...] = (Preparing, Encoding, Numbering, Narrowing)


@dataclass(frozen=True)
class RewriteChain:
    """Rewrites that were applied to one set of inputs, the caller's end first."""

    rewrites: Sequence[Rewrite]

    @staticmethod
    def apply(formulations: Sequence[Formulation], inputs: Inputs) -> tuple["RewriteChain", Inputs]:
        """The chain for formulations of one kind, and the inputs that they are fitted on."""
        for formulation in formulations:
            check_formulation(formulation)
        rewrites = []
        for kind in REWRITES:
            rewrite, inputs = kind.apply(formulations, inputs)
            rewrites.append(rewrite)
        return RewriteChain(rewrites), inputs

    @property
    def keeps_distances(self) -> bool:
        return all(rewrite.keeps_distances for rewrite in self.rewrites)

    def translate(self, formulation: Formulation) -> Formulation:
        for rewrite in self.rewrites:
            formulation = rewrite.translate(formulation)
        return formulation

    def fit(
        self, stated: Formulation, fit_translated: Callable[[Formulation], FittedModel]
    ) -> FittedModel:
        """The caller's model. The model or the proof in an error is the caller's too."""
        translated = self.translate(stated)

        def restore(model: FittedModel) -> FittedModel:
            for rewrite in reversed(self.rewrites):
                model = rewrite.restore(model)
            # Only the stated formulation can be fitted again on the caller's inputs.
            return model if translated is stated else replace_throughout(model, formulation=stated)

        try:
            return restore(fit_translated(translated))
        except NotCertifiedError as error:
            if error.model is not None:
                error.model = restore(error.model)
            raise
        except NotSeparableError as error:
            for rewrite in reversed(self.rewrites):
                rewrite.restore_proof(error)
            raise
