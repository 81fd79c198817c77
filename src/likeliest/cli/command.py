"""What every command does with its options before it runs."""

import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from likeliest.cli.terminal import repeated


class Command(TyperCommand):
    """Refuses two values for an option that takes one. Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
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
