"""Finds what would stop a user's model, before any job. Only a network and scikit-learn's own code are tried out."""

import json
import sys
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from abideflow.config.models.base import ModelSettings
from abideflow.config.targets import Target
from abideflow.errors import InputError, unknown
from abideflow.files import write_json
from abideflow.models.base import Fold, Model
from abideflow.models.inputs.scans import Scans
from abideflow.models.registry import preset_of
from abideflow.models.user.code import failure, own_files
from abideflow.models.user.making import is_search, kinds_learnt, model_within, parts, require_kind, settle
from abideflow.models.user.model import SCANS, UserModel

# No data can cause these, whereas a network that is made for 200 regions may well refuse the rehearsal's few.
CODING_ERRORS = (AttributeError, ImportError, InputError, NameError, NotImplementedError, TypeError)


def rehearse(
    settings: dict[str, Any], shared: dict[str, Any], preset: str | None, target: dict[str, Any]
) -> dict[str, Any]:
    """The fields of `planning.Description`, from the arguments that `planning.describe_user_model` passes on."""
    user, predicts = UserModel(**settings), Target(**target)
    reference = user.estimator
    estimator, inputs = user.make()
    if inputs not in (SCANS, "edges", "matrices", "series"):
        raise unknown(f"`inputs` of {reference}", inputs, ("edges", "matrices", "series"))
    require_kind(reference, estimator, predicts.kind)
    model, declared = model_within(estimator), {}
    published = preset_of(type(model) if model and inputs == SCANS else Model, reference, preset)
    if model and inputs == SCANS:
        _check_methods(reference, model)
        given = {key.rpartition("__")[2] for key in user.options or ()}
        changes = {key: value for key, value in (published | shared).items() if key not in given}
        settle(model, changes, reference)
        bases = [
            kind
            for kind in type(model).__mro__
            if issubclass(kind, ModelSettings) and kind.__module__.startswith("abideflow.")
        ]
        ours = {key for kind in bases for key in kind.setting_names()}
        declared = {
            key: value for key, value in model.setting_values().items() if key in ours | changes.keys()
        }
    elif model:
        _try_network(reference, model, predicts)
    if estimator is not model:
        _check_parts(reference, estimator, predicts)
    user.fitted_, user.inputs_ = estimator, inputs
    modules = {kind.__module__ for part in parts(estimator) for kind in type(part).__mro__}
    return {
        "needs": asdict(user.needs),
        "learns": kinds_learnt(estimator),
        "settings": declared,
        "library": sorted(
            name for name in modules if name.startswith("abideflow.") and ".config." not in name
        ),
    }


def _check_methods(reference: str, model: Model) -> None:
    def inherited(method: str, base: type) -> bool:
        return getattr(type(model), method) is getattr(base, method)

    missing = ["learn"] * inherited("learn", Model)
    missing += ["probability"] * (inherited("probability", Model) and inherited("estimate", Model))
    neural = sys.modules.get("abideflow.models.training.neural")
    if neural and isinstance(model, neural.NeuralModel):
        missing += [method for method in ("build", "feed") if inherited(method, neural.NeuralModel)]
    if missing:
        raise InputError(f"'{reference}' must define {' and '.join(f'`{name}`' for name in missing)}.")


def _labels(target: Target, count: int) -> np.ndarray:
    return np.arange(count, dtype=float) if target.continuous else np.arange(count) % len(target.classes)


def _try_network(reference: str, network: Model, target: Target) -> None:
    labels = _labels(target, 8 * max(2, len(target.classes)))
    series = np.random.default_rng(0).standard_normal((len(labels), 64, 16), np.float32)
    try:
        clone(network).set_params(epochs=1, device="cpu").fit(Scans({"": list(series)}), labels, Fold(target))
    except InputError:
        raise
    except CODING_ERRORS as error:
        raise InputError(
            f"'{reference}' cannot be trained: {failure(error, own_files(reference))}."
        ) from error
    except Exception:
        return


def _check_parts(reference: str, estimator: Any, target: Target) -> None:
    try:
        for part in parts(estimator):
            if is_search(part):
                _check_search(reference, part)
            # scikit-learn checks a setting's value only as `fit` begins.
            if hasattr(part, "_parameter_constraints"):
                part._validate_params()
        _try_fit(estimator[-1] if isinstance(estimator, Pipeline) else estimator, target)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{reference}' cannot be fitted: {error}") from error


def _check_search(reference: str, search: Any) -> None:
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", [])
    for grid in [grids] if isinstance(grids, dict) else grids:
        names = set(search.estimator.get_params())
        # A grid may put another step into a pipeline, and then search that step's settings.
        for key in grid.keys() - names:
            if not any(key.startswith(f"{other}__") for other in grid):
                raise unknown("setting in its search", key, names)


def _try_fit(estimator: Any, target: Target) -> None:
    """Finds settings that do not go together. An error that comes of the data differs between the two sizes."""
    is_plain = len(list(parts(estimator))) == 1 and not hasattr(estimator, "cv")
    if not (type(estimator).__module__.startswith("sklearn.") and is_plain):
        return
    errors = []
    for shape in ((240, 3), (360, 4)):
        try:
            with warnings.catch_warnings(action="ignore"):
                clone(estimator).fit(np.random.default_rng(0).random(shape), _labels(target, shape[0]))
            return
        except (TypeError, ValueError) as error:
            errors.append(error)
    if str(errors[0]) == str(errors[1]):
        raise errors[0]


if __name__ == "__main__":
    try:
        write_json(rehearse(**json.loads(sys.argv[1])), Path(sys.argv[2]))
    except InputError as refused:
        write_json({"refused": str(refused)}, Path(sys.argv[2]))
