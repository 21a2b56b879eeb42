"""Commands that have commands of their own, such as `sched latency`."""

import argparse
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from reperf.cli.parser import Parser
from reperf.tuples import NamedTuple

_AddArguments = Callable[[argparse.ArgumentParser], None]


class Subcommand(NamedTuple):
    summary: str
    add_arguments: _AddArguments
    run: Callable[[argparse.Namespace], int]


class _Subparser(Parser):
    """It gains its flags only when it is used, since those of `record` take long to import."""

    def __init__(self, add_arguments: _AddArguments, **options: Any) -> None:
        super().__init__(**options)
        self._add_arguments: _AddArguments | None = add_arguments

    def completed(self) -> Parser:
        if self._add_arguments:
            self._add_arguments(self)
            self._add_arguments = None
        return self

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.completed()
        return super().parse_known_args(args, namespace)


class _Abbreviations(dict[str, _Subparser]):
    """As in perf, three letters of a name will do."""

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self._starting(word))

    def __missing__(self, word: str) -> _Subparser:
        return self[self._starting(word)[0]]

    def _starting(self, word: str) -> list[str]:
        return [name for name in self if len(word) > 2 and name.startswith(word)]


def add_subcommands(parser: argparse.ArgumentParser, commands: Mapping[str, Subcommand]) -> None:
    """A flag of `parser` that a subcommand has too may stand before that, or after it."""
    action = parser.add_subparsers(parser_class=_Subparser, required=True, metavar="COMMAND")
    action.choices = action._name_parser_map = _Abbreviations()
    shared = [each.dest for each in parser._actions if each.option_strings]
    for name, command in commands.items():

        def add_arguments(
            subparser: argparse.ArgumentParser, command: Subcommand = command
        ) -> None:
            command.add_arguments(subparser)
            subparser.set_defaults(subcommand=command)
            for each in subparser._actions:
                if each.dest in shared:
                    each.default = argparse.SUPPRESS

        summary = command.summary
        action.add_parser(name, help=summary, description=summary, add_arguments=add_arguments)


def run_subcommand(args: argparse.Namespace) -> int:
    subcommand: Subcommand = args.subcommand
    return subcommand.run(args)


def subparsers_of(parser: argparse.ArgumentParser) -> dict[str, Parser]:
    found = [each.choices for each in parser._actions if isinstance(each.choices, _Abbreviations)]
    return {name: each.completed() for choices in found for name, each in choices.items()}


def borrowed(
    command: str, summary: str, prepare: Callable[[argparse.Namespace], None] | None = None
) -> Subcommand:
    """Another of our commands, with all its flags. `prepare` adds to them."""
    module = f"reperf.cli.commands.{command}"

    def add_arguments(parser: argparse.ArgumentParser) -> None:
        import_module(module).add_arguments(parser)
        parser.usage = parser.usage and parser.usage.replace(f"reperf {command}", parser.prog)
        parser.prog = f"reperf {command}"  # which finds it the advice on perf's other flags

    def run(args: argparse.Namespace) -> int:
        if prepare:
            prepare(args)
        status: int = import_module(module).run(args)
        return status

    return Subcommand(summary, add_arguments, run)
