"""argparse, taught to read a command line as perf does."""

import argparse
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from reperf.errors import UsageError
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.cli.perf_flags import PerfFlag

_TAKE_THE_REST = (argparse.REMAINDER, argparse.PARSER)


class _Spelling(NamedTuple):
    flag: str
    meaning: "argparse.Action | PerfFlag"
    negated: bool = False

    @property
    def nargs(self) -> int | str | None:
        return 0 if self.negated else self.meaning.nargs


class _Unset(argparse.Action):
    """Takes back an earlier flag, by storing `const`."""

    def __call__(self, parser: object, namespace: argparse.Namespace, *_: object) -> None:
        setattr(namespace, self.dest, self.const)


class HelpFormatter(argparse.RawDescriptionHelpFormatter):
    """Names a flag as perf does, `-z, --compression-level [N]`, which scripts look for."""

    def _format_action_invocation(self, action: argparse.Action) -> str:
        if not action.option_strings or action.nargs == 0:
            return super()._format_action_invocation(action)
        value = self._format_args(action, self._get_default_metavar_for_optional(action))
        flags = sorted(action.option_strings, key=lambda flag: flag.startswith("--"))
        return f"{', '.join(flags)} {value}"


class Parser(argparse.ArgumentParser):
    """A long flag may be cut short, and `--no-` may be put before it or taken from it.

    A flag takes the next word even if that starts with a dash: `-F -sym`. Before a command to run,
    an optional value must be attached: `-z3 ./app`, but `-z ./app`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Each new flag is checked with a formatter. Without a width, that imports `shutil`.
        kwargs["formatter_class"] = partial(HelpFormatter, width=80)
        super().__init__(*args, **kwargs)

    def format_help(self) -> str:
        self.formatter_class = HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see '{self.prog} --help')")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_known_args(list(self._spelled_out(deque(args))), namespace)

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.nargs == argparse.PARSER and value not in (action.choices or ()):
            refuse_perfs_command(f"{self.prog.partition(' ')[2]} {value}")
        super()._check_value(action, value)

    @property
    def _takes_the_rest(self) -> bool:
        return any(action.nargs in _TAKE_THE_REST for action in self._actions)

    def _spelled_out(self, words: deque[str]) -> Iterator[str]:
        while words and words[0] != "--":
            word = words.popleft()
            if word.startswith("--") or word in self._option_string_actions:
                yield from self._long_flag(word, words)
            elif word.startswith("-") and word != "-":
                yield from self._short_flags(word, words)
            else:
                yield word
                if self._takes_the_rest:
                    break
        yield from words

    def _long_flag(self, word: str, words: deque[str]) -> Iterable[str]:
        flag, equals, value = word.partition("=")
        spelling = self._own(flag) or self._nearest(flag)
        if spelling is None:
            return [word]
        if equals and spelling.nargs == 0:
            self.error(f"{spelling.flag} takes no value")
        return self._with_value(spelling, value if equals else None, words)

    def _short_flags(self, word: str, words: deque[str]) -> Iterator[str]:
        """Takes apart a cluster, such as `-agF99`."""
        for end, letter in enumerate(word[1:], 2):
            flag = f"-{letter}"
            spelling = self._own(flag) or self._perf_spellings().get(flag)
            if spelling is None:
                yield f"-{word[end - 1 :]}"
                return
            if spelling.nargs != 0:
                value = word[end:].removeprefix("=") or word[end:] or None
                yield from self._with_value(spelling, value, words)
                return
            yield from self._with_value(spelling, None, words)

    def _with_value(self, spelling: _Spelling, value: str | None, words: deque[str]) -> list[str]:
        flag, meaning, negated = spelling
        if value is None and spelling.nargs is None and words:
            value = words.popleft()
        if not isinstance(meaning, argparse.Action):
            if meaning.advice:
                raise UsageError(f"perf has {flag}, but {self.prog} does not: {meaning.advice}")
            if value is None and spelling.nargs is None:
                self.error(f"argument {flag}: expected one argument")
            return []
        if negated:
            unset = not meaning.const if isinstance(meaning.const, bool) else meaning.default
            self.add_argument(
                flag,
                action=_Unset,
                dest=meaning.dest,
                nargs=0,
                const=unset,
                default=argparse.SUPPRESS,
                help=argparse.SUPPRESS,
            )
        elif value is None and meaning.nargs == argparse.OPTIONAL and self._takes_the_rest:
            value = str(meaning.const)
        if value is None:
            return [flag]
        return [flag, value] if value == "" else [f"{flag}={value}"]

    def _own(self, flag: str) -> _Spelling | None:
        action = self._option_string_actions.get(flag)
        return _Spelling(flag, action) if action else None

    def _perf_spellings(self) -> dict[str, _Spelling]:
        from reperf.cli.perf_flags import flags_of

        flags = flags_of(self.prog.partition(" ")[2])
        return {flag: _Spelling(flag, meaning) for flag, meaning in flags.items()}

    def _nearest(self, start: str) -> _Spelling | None:
        """The flag that this negates or abbreviates. perf's count too, lest one pass for ours."""
        own = {flag: _Spelling(flag, each) for flag, each in self._option_string_actions.items()}
        perfs = self._perf_spellings()
        known = _negations(perfs) | perfs | _negations(own) | own
        if start in known:
            return known[start]
        found = {
            (id(spelling.meaning), flag.startswith("--no-")): spelling
            for flag, spelling in known.items()
            if flag.startswith(start)
        }
        if len(found) > 1:
            names = sorted(spelling.flag for spelling in found.values())
            self.error(f"{start} could be {', '.join(names[:-1])} or {names[-1]}")
        return next(iter(found.values()), None)


def refuse_perfs_command(name: str) -> None:
    """For a name that is none of ours. It returns if it is none of perf's either."""
    from reperf.cli.perf_flags import MISSING_COMMANDS

    if name in MISSING_COMMANDS:
        raise UsageError(f"perf has '{name}', but reperf does not: {MISSING_COMMANDS[name]}")


def _negations(spellings: dict[str, _Spelling]) -> dict[str, _Spelling]:
    opposites = {
        "--" + (flag[5:] if flag.startswith("--no-") else f"no-{flag[2:]}"): spelling.meaning
        for flag, spelling in spellings.items()
        if flag.startswith("--") and flag != "--help"
    }
    return {flag: _Spelling(flag, meaning, negated=True) for flag, meaning in opposites.items()}
