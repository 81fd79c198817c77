"""Model files: a zip of one JSON document and its arrays. Loading runs no code from the file.

The document names each object by a word, which is part of the format: a family's name, or one
from the table below. A class may move; its word and its state may change only with a migration.
"""

import datetime
import json
import pkgutil
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from likeliest._progress import progress
from likeliest._stored import Stored
from likeliest._writing import atomically
from likeliest.classify.likelihoods.catalog import CATALOG
from likeliest.distributions.catalogue import family_named, is_built_in
from likeliest.io.migrations import FORMAT, migrated

MOST_BYTES = 2_000_000_000  # unpacked
# A small file must not take gigabytes to read, as JSON takes about 20 times its size once parsed.
_MOST_COMPRESSION = 200
_SMALL_BYTES = 10_000_000  # unpacked, below which compression does not matter

_KINDS = {
    "mixture": "distributions.mixture:Mixture",
    "truncated": "distributions.univariate:Truncated",
    "kde": "distributions.kernel_density:KernelDensity",
    "histogram": "distributions.histogram:Histogram",
    "normal_inverse_gamma": "distributions.normal_inverse_gamma:NormalInverseGamma",
    "normal_inverse_wishart": "distributions.normal_inverse_wishart:NormalInverseWishart",
    "transformed_normal": "distributions.transformed_normal:TransformedNormal",
    "transformed_multivariate_normal": (
        "distributions.transformed_normal:TransformedMultivariateNormal"
    ),
    "predictive": "fitting.likelihood.conjugate:Predictive",
    "posterior": "fitting.likelihood.priors:Posterior",
    "fit": "fitting.result:Fit",
    "fits": "fitting.groups:Fits",
    "regression_fit": "fitting.regression.result:RegressionFit",
    "regression": "fitting.regression.model:Regression",
    "regression_model": "fitting.regression.model:RegressionModel",
    "linear_predictor": "fitting.regression.model:Predictor",
    "formula": "_data.formulas.formula:Formula",
    "factor": "_data.formulas.expressions:Factor",
    "data_description": "fitting.sample.description:DataDescription",
    "ranking": "fitting.ranking.result:Ranking",
    "trace": "_optimize.problem:Trace",
    "mixture_spec": "fitting.specs:MixtureSpec",
    "kde_spec": "fitting.specs:KernelSpec",
    "histogram_spec": "fitting.specs:HistogramSpec",
    "loss": "decisions.loss:Loss",
    "estimator": "io.models:Estimator",
    "classifier": "classify.model:Model",
    "typicality": "classify.typicality:Typicality",
    "surprise": "classify.surprise:SurpriseModel",
    "schema": "_data.features:Schema",
    "calibration": "classify.calibration:Calibration",
    "moments": "_numerics.moments:Moments",
    "warp": "classify.likelihoods.gaussian:AsinhTransform",
    "normal_columns": "classify.likelihoods.gaussian:GaussianLikelihood",
    "levels": "classify.likelihoods.categorical:Levels",
    "bins": "classify.likelihoods.categorical:Bins",
    "frequencies": "classify.likelihoods.categorical:CategoricalLikelihood",
    "word_counts": "classify.likelihoods.multinomial:MultinomialLikelihood",
    "joint_normal": "classify.likelihoods.discriminant:DiscriminantLikelihood",
    "embedding": "classify.likelihoods.encoder:FeatureEncoder",
    "class_densities": "classify.likelihoods.densities:ClassDensities",
    "trees": "classify.likelihoods.trees:BoostedTrees",
    "missingness": "classify.likelihoods.missingness:MissingnessLikelihood",
    "free_text": "classify.likelihoods.free_text:TextLikelihood",
    "mean_columns": "classify.likelihoods.densities:OneParameterLikelihood",
    **{word: f"classify.likelihoods.{place}" for word, (place, _) in CATALOG.items()},
    "evidence_text": "text.models:EvidenceText",
    "multinomial_text": "text.models:MultinomialText",
    "bernoulli_text": "text.models:BernoulliText",
    "text_sample": "text.sample:TextSample",
    "token_counts": "text.bags:Counts",
    "score_scale": "decisions.calibration:PlattScaling",
}
_ESTIMATORS = {
    "NaiveBayes": "classify.estimators:NaiveBayes",
    "BayesClassifier": "classify.estimators:BayesClassifier",
    "TextClassifier": "text.estimator:TextClassifier",
    "MinimumRisk": "decisions.minimum_risk:MinimumRisk",
}
_FITTED_STATE = ("model_", "estimator_", "loss_")
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
)
_WORDS = {f"likeliest.{place}": word for word, place in (_KINDS | _ESTIMATORS).items()}


@dataclass(frozen=True, eq=False)
class Estimator(Stored):
    """A classifier as a file holds it, which the commands use without importing scikit-learn."""

    kind: str
    settings: dict[str, Any]
    state: dict[str, Any]
    text_column: str | list[str] | None = None
    notation: dict[str, str] | None = None  # of the training file: see `TableFile.notation`
    date_format: str | None = None

    _state_keys = ("kind", "settings", "state", "text_column", "notation", "date_format")

    def built(self) -> Any:
        """The scikit-learn estimator."""
        estimator = pkgutil.resolve_name(f"likeliest.{_ESTIMATORS[self.kind]}")(**self.settings)
        vars(estimator).update(self.state)
        return estimator


@progress("Saving")
def save(thing: Any, path: str | PathLike[str]) -> None:
    """Save a result or a model in a file that holds only numbers and text, and no code.

    Parameters
    ----------
    thing : distribution, Fit, Fits, Ranking, Loss or classifier
        A fit is saved without its data.
    path : str or path
        A file that is there already is replaced only once the new one is whole.

    Examples
    --------
    >>> import tempfile
    >>> import likeliest as lk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(lk.fit([1, 2, 6], "poisson"), f"{folder}/counts.model")
    ...     load(f"{folder}/counts.model").params
    {'rate': 3.0}
    """
    arrays = bytearray()
    document = {"likeliest": FORMAT, "content": _encoded(thing, arrays)}
    text = json.dumps(document, allow_nan=False).encode()
    if (size := len(arrays) + len(text)) > MOST_BYTES:
        raise ValueError(f"The model takes {size:,} bytes, and the limit is {MOST_BYTES:,}.")
    with atomically(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A ZipInfo has a fixed date, so equal models make equal files.
        too_small = len(text) > _SMALL_BYTES and _is_bomb(len(text), len(zlib.compress(text)))
        packing = zipfile.ZIP_STORED if too_small else zipfile.ZIP_DEFLATED
        archive.writestr(zipfile.ZipInfo("model.json"), text, packing)
        archive.writestr(zipfile.ZipInfo("arrays.bin"), arrays)


def load(path: str | PathLike[str]) -> Any:
    """Read what `save` or a command wrote, with this release or an earlier one.

    Parameters
    ----------
    path : str or path
        The file. Nothing in it is run.

    Returns
    -------
    object
        The distribution, fit, ranking, loss or classifier. See `save` for an example.

    Raises
    ------
    ValueError
        If the file is damaged, is too large, or has a newer format.
    """
    return read(path, Estimator.built)


def read(path: str | PathLike[str], finish: Callable[[Estimator], Any]) -> Any:
    """The same, with `finish` of each `Estimator` in its place."""
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                _check_size(archive, Path(path).stat().st_size)
                document = json.loads(archive.read("model.json"))
                version = document["likeliest"]
                if version <= FORMAT:
                    decoder = _Decoder(memoryview(archive.read("arrays.bin")), version, finish)
                    return decoder.decoded(document["content"])
        except _SIGNS_OF_DAMAGE as problem:
            raise ValueError(
                f"{path} is damaged, or is not a likeliest model file ({problem})."
            ) from None
    raise ValueError(
        f"{path} has the newer format {version}, and this release reads up to {FORMAT}. Upgrade "
        "likeliest."
    )


def _is_bomb(unpacked: int, packed: int) -> bool:
    return unpacked > max(_SMALL_BYTES, _MOST_COMPRESSION * packed)


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MOST_BYTES:
        raise ValueError(f"it holds {size:,} bytes, and the limit is {MOST_BYTES:,}")
    if any(_is_bomb(entry.file_size, packed) for entry in archive.infolist()):
        raise ValueError(
            f"its {packed:,} bytes unpack to {size:,}, and the limit is {_MOST_COMPRESSION} times"
        )


def _word_for(kind: type) -> str | None:
    name = getattr(kind, "name", None)
    if isinstance(name, str) and is_built_in(name) and family_named(name) is kind:
        return name
    return _WORDS.get(f"{kind.__module__}:{kind.__qualname__}")


def _class_for(word: str) -> Any:
    if is_built_in(word):
        return family_named(word)
    return pkgutil.resolve_name(f"likeliest.{_KINDS[word]}")


def _encoded(thing: Any, arrays: bytearray) -> Any:
    """Something as JSON. The bytes of its arrays are appended to `arrays`."""

    def each(items: Any) -> list[Any]:
        return [_encoded(item, arrays) for item in items]

    if isinstance(thing, np.ndarray | np.datetime64):
        if thing.dtype.kind in "OT":
            return {"objects": each(thing.tolist())}
        array = np.asarray(thing, thing.dtype.newbyteorder("<"))
        arrays.extend(array.tobytes())
        return {"array": [array.dtype.str, array.shape, len(arrays) - array.nbytes]}
    if isinstance(thing, np.generic):
        thing = thing.item()
    if isinstance(thing, float) and not np.isfinite(thing):
        return {"number": repr(thing)}
    if thing is None or isinstance(thing, bool | int | float | str):
        return thing
    if isinstance(thing, datetime.date):
        return {"datetime" if isinstance(thing, datetime.datetime) else "date": thing.isoformat()}
    if isinstance(thing, range):
        return {"range": [thing.start, thing.stop, thing.step]}
    if isinstance(thing, list):
        return each(thing)
    if isinstance(thing, tuple):
        return {"tuple": each(thing)}
    if isinstance(thing, Mapping) and not isinstance(thing, Stored):
        return {"dict": [each(thing.keys()), each(thing.values())]}
    return _encoded_object(thing, arrays)


def _encoded_object(thing: Any, arrays: bytearray) -> Any:
    """A class that the format has a word for, or an instance of one."""
    kind = thing if isinstance(thing, type) else type(thing)
    word = _word_for(kind)
    if word is None:
        raise ValueError(
            f"Cannot save {kind.__qualname__}: a model file holds data and no code, so only "
            "likeliest's own distributions, fits and classifiers. Use pickle for your own."
        )
    if thing is kind:
        return {"family": word}
    if word in _ESTIMATORS:
        state = {name: value for name, value in vars(thing).items() if name in _FITTED_STATE}
        return _encoded(Estimator(word, thing.get_params(deep=False), state), arrays)
    fields = {name: _encoded(value, arrays) for name, value in thing._to_state().items()}
    return {"object": [word, fields]}


@dataclass
class _Decoder:
    """Builds what a document describes."""

    arrays: memoryview
    version: int
    finish: Callable[[Estimator], Any]
    copied: int = 0  # bytes, of `arrays`

    def decoded(self, item: Any) -> Any:
        if not isinstance(item, dict):
            return self._each(item) if isinstance(item, list) else item
        ((tag, content),) = item.items()
        match tag:
            case "array":
                return self._array(*content)
            case "objects":
                return np.fromiter(self._each(content), object, len(content))
            case "number":
                return float(content)
            case "date" | "datetime":
                return getattr(datetime, tag).fromisoformat(content)
            case "range":
                return range(*content)
            case "tuple":
                return tuple(self._each(content))
            case "dict":
                return dict(zip(self._each(content[0]), self._each(content[1]), strict=True))
            case "family":
                return _class_for(content)
            case "object":
                return self._object(*content)
        raise ValueError(f"unknown entry {tag!r}")

    def _each(self, items: Any) -> list[Any]:
        return list(map(self.decoded, items))

    def _array(self, dtype: str, shape: list[int], offset: int) -> Any:
        array = np.frombuffer(self.arrays, dtype, int(np.prod(shape)), offset).reshape(shape)
        self.copied += array.nbytes
        if self.copied > len(self.arrays):
            raise ValueError("its arrays overlap")
        return array.copy()[()]

    def _object(self, word: str, fields: dict[str, Any]) -> Any:
        state = dict(zip(fields, self._each(fields.values()), strict=True))
        made = _class_for(word)._from_state(migrated(word, state, self.version))
        return self.finish(made) if isinstance(made, Estimator) else made
