"""What every command does with its options before it runs."""

import copy
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperOption

from likeliest.cli.terminal import repeated, say


class Command(TyperCommand):
    """A command that drops no option, and reads its file again if a column turns out as codes."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except ValueError as problem:
            if "categorical" not in ctx.params:
                raise
            from likeliest.io.tables import LateCodeError

            if not isinstance(problem, LateCodeError) or not Path(ctx.params["file"]).is_file():
                raise
            say(f"Column {problem.column!r} has codes with leading zeros. Reading it as labels.")
            ctx.params["categorical"] = (*(ctx.params["categorical"] or ()), problem.column)
        return self.invoke(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse two values for an option that takes one. Typer would keep only the last."""
        single = [
            each for each in self.params if isinstance(each, TyperOption) and not each.multiple
        ]
        parser = self.make_parser(ctx)
        for option in single:
            repeating = copy.copy(option)
            repeating.multiple = True
            repeating.add_to_parser(parser, ctx)
        given, _, _ = parser.parse_args(list(args))
        for option in single:
            if len(set(given.get(option.name or "", ()))) > 1:
                ctx.fail(repeated("/".join([*option.opts, *option.secondary_opts])))
        return super().parse_args(ctx, args)
