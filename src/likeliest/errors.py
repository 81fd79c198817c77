"""The one error of our own, and the wording that several errors share."""

import difflib
from collections.abc import Iterable


class FitError(ValueError):
    """No checked estimate exists for these data. The message gives the cause and what to try."""


def unknown(kind: str, name: object, known: Iterable[object]) -> ValueError:
    """The error for a name that is not among the known ones, with the nearest as a hint.

    >>> unknown("family", "gama", ["gamma", "normal"])
    ValueError("Unknown family 'gama'. Did you mean 'gamma'? Choose from: gamma, normal.")
    """
    names = [str(each) for each in known]
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return ValueError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def data_changed() -> ValueError:
    """The error for work that would read rows which are no longer those that were fitted."""
    return ValueError("The data have been changed since the fit. Fit them again.")
