"""MkDocs hooks: the README as the home page, a reference page for each name, and the navigation."""

import re
from collections import defaultdict
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
OUTSIDE = {
    "README.md": "index.md",
    "examples/README.md": "examples.md",
    "CHANGELOG.md": "changes.md",
}

# The reference's sections. A name goes in the first whose start fits its path.
SECTIONS = {
    "Families": ("distributions.families.",),
    "Distributions": ("distributions.",),
    "Fitting": ("fitting.", "_data.", "_optimize.", "errors."),
    "Classifying": ("classify.",),
    "Deciding": ("decisions.",),
    "Text and spam": ("text.", "spam."),
    "Files and display": ("",),
}


def public_objects():
    """The names in __init__.pyi, and every class that their functions and methods return."""
    package = griffe.load("likeliest", search_paths=[ROOT / "src"], allow_inspection=False)
    waiting = [
        each.final_target
        for each in package.members.values()
        if each.is_alias and each.target_path.startswith("likeliest.")
    ]
    found = {}
    while waiting:
        if (each := waiting.pop(0)).path not in found:
            found[each.path] = each
            waiting += _returned_classes(each, package)
    return list(found.values())


def _returned_classes(owner, package):
    members = owner.all_members.values() if owner.is_class else [owner]
    for member in members:
        hint = getattr(member, "annotation", None)  # also what a function returns
        is_field = member.is_attribute and member.docstring is None
        if member.name.startswith("_") or is_field or not isinstance(hint, griffe.Expr):
            continue
        for part in hint.iterate():
            path = getattr(part, "canonical_path", "")
            if path.startswith("likeliest.") and "._" not in path:
                target = package[path.removeprefix("likeliest.")]
                if target.is_class:
                    yield target.final_target if target.is_alias else target


def on_files(files, config):
    def add(name, content):
        files.append(File.generated(config, name, content=content))
        return name

    texts = {page: (ROOT / source).read_text(encoding="utf-8") for source, page in OUTSIDE.items()}
    _, *extras = map(add, texts, texts.values())
    # The README's table gives the parts, and the order of their pages.
    rows = re.findall(
        r"^\| (.+?) \| (.*\]\(docs/.*)", texts["index.md"].split("## Manual")[1], re.M
    )
    manual = [{part: re.findall(r"\]\(docs/([\w-]+\.md)", pages)} for part, pages in rows]

    sections = defaultdict(list)
    for each in sorted(public_objects(), key=lambda each: each.name.lower()):
        path = each.path.removeprefix("likeliest.")
        sections[next(name for name, starts in SECTIONS.items() if path.startswith(starts))].append(
            each
        )
    index, reference = ["# Reference"], []
    for section in filter(sections.get, SECTIONS):
        index += ["", f"## {section}", "", "| Name | Summary |", "| --- | --- |"]
        entries = []
        for each in sections[section]:
            page = add(f"reference/{_page_name(each)}", _reference_page(each))
            entries.append({each.name: page})
            summary = each.docstring.lines[0].replace("|", r"\|") if each.docstring else ""
            index.append(f"| [{each.name}]({_page_name(each)}) | {summary} |")
        reference.append({section: entries})
    config.nav = [
        {"Manual": [{"Home": "index.md"}, *manual, *extras]},
        {"Reference": [{"All names": add("reference/index.md", "\n".join(index))}, *reference]},
    ]
    return files


def _page_name(each):
    """With the kind, or `mixture` and `Mixture` would be one file on some systems."""
    return f"{each.kind.value}.{each.name}.md"


def _reference_page(each):
    """A family's page leaves what all families share to its base classes."""
    if ".families." in each.path and each.is_class and "Family" in (it.name for it in each.mro()):
        note = "It has the methods of [Family][likeliest.distributions.family.Family]."
        return f"::: {each.path}\n    options: {{members: false}}\n\n{note}\n"
    # Nobody constructs a result, so its constructor is not shown.
    constructed = each.docstring is not None and "Parameters" in each.docstring.lines
    options = f"{{inherited_members: true, merge_init_into_class: {constructed}}}"
    return f"::: {each.path}\n    options: {options}\n"


def on_page_markdown(markdown, **_):
    """Links to and from the pages outside docs/, as they are within the site."""
    for source, page in OUTSIDE.items():
        markdown = markdown.replace(f"](../{source}", f"]({page}").replace(
            f"]({source}", f"]({page}"
        )
    return markdown.replace("](docs/", "](")
