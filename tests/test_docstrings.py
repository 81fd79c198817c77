"""`help()` on a public name is enough to use it."""

import inspect
import pkgutil

import griffe
from hooks import public_objects


def described(docstring, *kinds):
    """The names in these sections of a numpydoc docstring."""
    sections = griffe.Docstring(docstring).parse("numpy", warnings=False)
    return {
        each.name.lstrip("*")
        for part in sections
        if part.kind.value in kinds
        for each in part.value
    }


def public_callables():
    for each in public_objects():
        if each.is_attribute:
            continue
        it = pkgutil.resolve_name(each.path)
        if not (each.is_class and issubclass(it, Exception)):
            yield it
        if each.is_class:
            for name, member in inspect.getmembers(it, callable):
                if not name.startswith("_") and str(getattr(member, "__module__", "")).startswith(
                    "likeliest."
                ):
                    yield member


def test_every_public_callable_describes_all_of_its_parameters():
    lacking = {}
    for it in public_callables():
        # Nobody constructs a result: it describes what it holds instead.
        docstring = inspect.getdoc(it) or ""
        if (
            inspect.isclass(it)
            and described(docstring, "attributes")
            and "Parameters\n" not in docstring
        ):
            continue
        names = {name for name in inspect.signature(it).parameters if not name.startswith("_")}
        absent = names - {"self"} - described(docstring, "parameters", "other parameters")
        if absent or not docstring:
            lacking[f"{it.__module__}.{it.__qualname__}"] = sorted(absent) or "a docstring"
    assert not lacking, "\n".join(f"{name} lacks {what}" for name, what in lacking.items())
