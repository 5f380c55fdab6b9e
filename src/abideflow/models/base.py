"""What every classifier is: a scikit-learn estimator that inherits its settings from `config.models`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from abideflow.config.models.base import ModelSettings
from abideflow.config.series_key import SeriesKey
from abideflow.config.targets import Target
from abideflow.connectivity.combat import ComBat
from abideflow.data.series.censoring import censoring_of
from abideflow.data.targets import Coding, Number, SeveralGroups, TwoGroups, coding_of, target_of
from abideflow.errors import InputError
from abideflow.models.folds import inner_validation
from abideflow.models.inputs.blanking import blank, telling_regions
from abideflow.models.inputs.borrowing import like_the_lab, prior_ratios, with_priors
from abideflow.models.inputs.phenotypes import confound_encoder
from abideflow.models.inputs.scans import Scans, as_scans
from abideflow.models.inputs.shortening import plan_shortening, shorten
from abideflow.models.registry import Needs, needs_of, require_deconfounding

VALIDATION_FRACTION = 0.15


@dataclass
class Fold:
    """What the workflow knows about one fit. A Python caller needs none of it."""

    target: Target | None = None  # by default it is told from the labels
    validation: np.ndarray | None = None  # mask of the inner validation scans
    severity: np.ndarray | None = None  # a clinical score to train towards, NaN where unknown; never an input
    # By atlas and threshold: the file of low-rank subspaces, and this fold's number in it.
    subspaces: dict[tuple[str, float], tuple[Path, int]] = field(default_factory=dict)
    backbone: Path | None = None  # pretrained weights
    checkpoint: Path | None = None  # where long training saves itself and resumes from


class Model(ModelSettings, ClassifierMixin, BaseEstimator):
    """Subclasses write `learn` and `probability`, or `estimate` if they learn more than two groups.

    All that is learnt goes into attributes ending in `_`, made of arrays, numbers, text, lists, dicts and
    abideflow's own estimators: that is what `export` stores.
    """

    def learn(self, scans: Scans, labels: np.ndarray, validation: np.ndarray, fold: Fold) -> None:
        """Fit on labels as `coding` describes them. Scans under the `validation` mask are the inner split."""
        raise NotImplementedError

    def probability(self, scans: Scans) -> np.ndarray:
        """Each scan's probability of label 1, whichever other scans come with it."""
        raise NotImplementedError

    def estimate(self, scans: Scans) -> np.ndarray:
        """What `coding.link` gives: a probability, one for each group, or a number."""
        return self.probability(scans)

    def explain(self, scans: Scans) -> dict[str, np.ndarray]:
        """What the model looks at, under `edges`, `patterns`, `regions` or `attention`, then `/<atlas>`."""
        return {}

    def details(self) -> dict[str, Any]:
        """Facts about the fit for the report, as JSON values."""
        return {}

    @property
    def needs(self) -> Needs:
        return needs_of(self)

    @property
    def coding(self) -> Coding:
        """The kind of target that is being learnt. `fit` settles it before it calls `learn`."""
        if hasattr(self, "moments_"):
            return Number(*self.moments_)
        return TwoGroups() if len(self.classes_) == 2 else SeveralGroups(len(self.classes_))

    def fit(self, X: Any, y: Any, fold: Fold | None = None) -> Self:
        """X is a list of (volumes, regions) arrays, a list of {atlas: array}, or `Scans`."""
        fold = fold or Fold()
        self.learn(*self.begin_fit(X, y, fold), fold)
        return self

    def begin_fit(self, X: Any, y: Any, fold: Fold) -> tuple[Scans, np.ndarray, np.ndarray]:
        """Fit what all models share. Returns the scans, the labels and the inner split that `learn` takes."""
        self.checked(self.changed_settings(), type(self).__name__)
        scans = as_scans(X)
        labels = self._labels(np.asarray(y), len(scans), fold.target)
        self.atlases_ = self._choose_atlases(scans)
        self.regions_ = {atlas: scans.regions(atlas) for atlas in self.atlases_}
        validation = fold.validation
        if validation is None:
            validation = inner_validation(
                scans.table, self.coding.strata(labels), VALIDATION_FRACTION, self.seed
            )
        if not self.centres_cohorts:
            # Voxels have no reference point, and the series must stay theirs.
            atlases = [] if self.needs.voxels else self.atlases_
            scans, labels = like_the_lab(scans, labels, atlases, self.coding)
            if self.coding.continuous:  # the borrowed values have moved
                self._labels(labels, len(scans), Target(self.coding.kind))
            else:
                self.priors_ = prior_ratios(scans.table, labels)
        contrasts = self.coding.signed(labels)
        # Voxels are read in clips of one length, and share their scan's list of deleted volumes with its series.
        shortens = self.equalise_lengths and not self.needs.voxels
        self.shortening_ = plan_shortening(scans, self.atlases_, contrasts) if shortens else {}
        self.blanked_ = {} if self.fills_gaps else telling_regions(scans, self.atlases_, contrasts)
        self._fit_corrections(scans, validation)
        return self.adapt(scans), labels, validation

    def _fit_corrections(self, scans: Scans, validation: np.ndarray) -> None:
        """What `harmonise` and `deconfound` do to static connectivity. Neither reads a label."""
        if self.deconfound:
            require_deconfounding(type(self).__name__, self.needs)
        self.confounds_ = confound_encoder(scans.table, self.deconfound, removal=True)
        self.protected_ = confound_encoder(scans.table, self.protect if self.harmonise else ())
        self.combat_: dict[str, ComBat] = {}
        self.confound_weights_: dict[str, np.ndarray] = {}
        if self.harmonise and self.needs.connectivity:
            inner = self.adapt(scans.subset(~validation))
            self.combat_ = {
                atlas: ComBat().fit(inner.connectivity(atlas), **self.combat_inputs(inner))
                for atlas in self.atlases_
            }
        if self.confounds_ and self.needs.connectivity and not self.fits_nuisance:
            # On every training scan: one left out would show the model the fit's error, which test scans share.
            solver, seen = np.linalg.pinv(self.nuisance(scans), 1e-6).astype(np.float32), self.adapt(scans)
            self.confound_weights_ = {atlas: solver @ seen.connectivity(atlas) for atlas in self.atlases_}

    def precautions(self) -> dict[str, Any]:
        """For the report: the sites whose scans were shortened, and the regions that were emptied, if any."""
        taken = {
            "shortened": sorted({site for plan in self.shortening_.values() for site in plan}),
            "blanked": self.blanked_,
        }
        return {key: value for key, value in taken.items() if value}

    def combat_inputs(self, scans: Scans) -> dict[str, Any]:
        """What `ComBat` is told of these scans."""
        covariates = self.protected_.transform(scans.table) if self.protected_ else None
        return {"sites": scans.table.site, "covariates": covariates}

    def nuisance(self, scans: Scans) -> np.ndarray:
        """(scans, confounds): centred columns that the estimates must not follow."""
        return self.confounds_.transform(scans.table) if self.confounds_ else np.empty((len(scans), 0))

    def _labels(self, y: np.ndarray, count: int, target: Target | None) -> np.ndarray:
        if y.shape != (count,) or (y.dtype.kind == "f" and not np.isfinite(y).all()):
            raise InputError(f"Expected one label for each of {count} scans, with none missing.")
        target = target or target_of(y)
        target.require(type(self).__name__, self.learns)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < max(2, len(target.groups)):
            raise InputError(f"The labels take only {len(classes)} value(s). Training needs every group.")
        for stale in ("classes_", "moments_", "priors_"):
            self.__dict__.pop(stale, None)
        if isinstance(coding := coding_of(target, y), Number):
            self.moments_ = [coding.mean, coding.spread]
            return y.astype(float)
        self.classes_ = classes
        return labels

    def estimates(self, X: Any) -> np.ndarray:
        """(scans, columns): the values of `Target.estimates`."""
        check_is_fitted(self)
        scans = self.adapt(as_scans(X))
        estimates = np.asarray(self.estimate(scans), float).reshape(len(scans), -1)
        if ratios := getattr(self, "priors_", None):
            return with_priors(self.coding.probabilities(estimates), ratios)[:, -self.coding.width :]
        return estimates

    def predict_proba(self, X: Any) -> np.ndarray:
        estimates = self.estimates(X)
        return self.coding.probabilities(estimates)

    def predict(self, X: Any) -> np.ndarray:
        estimates = self.estimates(X)
        answers = self.coding.answers(estimates)
        return self.classes_[answers] if hasattr(self, "classes_") else answers

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for a number, as in scikit-learn."""
        mixin = RegressorMixin if hasattr(self, "moments_") else ClassifierMixin
        return float(mixin.score(self, X, y, sample_weight))

    def __sklearn_tags__(self) -> Tags:
        """Once fitted to a number it is a regressor, whose scorers do not ask for `classes_`."""
        tags = super().__sklearn_tags__()
        return replace(tags, estimator_type="regressor") if "moments_" in self.__dict__ else tags

    def adapt(self, scans: Scans) -> Scans:
        """Check the scans against the fit, and apply `tr`, the `precautions`, `harmonise` and `deconfound`."""
        for atlas, regions in self.regions_.items():
            if scans.regions(atlas) != regions:
                raise InputError(
                    f"The model was fitted on {regions} regions of '{atlas}', but these series have "
                    f"{scans.regions(atlas)}. Use the same atlas."
                )
        if self.tr is not None:
            scans = scans.subset(np.arange(len(scans)))
            scans.table["tr"] = scans.table.tr.fillna(self.tr)
        if self.needs.unbroken and self.atlases_ and "deleted_volumes" not in scans.table:
            scans = scans.subset(np.arange(len(scans)))
            series = scans.series(self.atlases_[0])
            scans.table["deleted_volumes"] = [censoring_of("", len(each), each) for each in series]
        if self.shortening_:
            scans = shorten(scans, self.shortening_)
        if self.blanked_:
            scans = blank(scans, self.blanked_)
        if self.combat_ or self.confound_weights_:
            edges = {atlas: scans.connectivity(atlas) for atlas in self.atlases_}
            for atlas, combat in self.combat_.items():
                edges[atlas] = combat.transform(edges[atlas], **self.combat_inputs(scans))
            for atlas, weights in self.confound_weights_.items():
                edges[atlas] -= self.nuisance(scans).astype(np.float32) @ weights
            scans = scans.with_connectivity(edges)
        return scans

    def _choose_atlases(self, scans: Scans) -> list[str]:
        if not self.needs.series:
            return []
        atlases = list(self.atlases or scans.atlases)
        if not atlases:
            raise InputError("This model needs region series.")
        if self.needs.one_atlas:
            return [
                max(atlases, key=lambda atlas: (SeriesKey.of(atlas).atlas == "cc200", scans.regions(atlas)))
            ]
        return atlases
