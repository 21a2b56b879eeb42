"""The -g flag of `report`."""

from reperf.errors import UsageError
from reperf.report.labels import TREE_KEYS
from reperf.tuples import NamedTuple
from reperf.views.report.tree_style import SHAPES, VALUES, TreeStyle

DEFAULT = "graph,0.5,caller,function,percent"
_WORDS = (*SHAPES, "none", "caller", "callee", *TREE_KEYS, "branch", *VALUES)


class CallGraph(NamedTuple):
    style: TreeStyle = TreeStyle()
    shown: bool = True
    order: str | None = None  # unless set, caller with --children and callee without
    key: str | None = None
    branches: bool = False

    def with_words(self, text: str) -> "CallGraph":
        """Words may come in any order and be cut short. The second number is the print limit."""
        graph = self._replace(shown=True)
        threshold_given = False
        for word in filter(None, text.lower().replace(" ", "").split(",")):
            if meant := next((known for known in _WORDS if known.startswith(word)), None):
                graph = graph._with_word(meant)
            elif not threshold_given:
                graph = graph.with_threshold(percentage(word, "-g"))
                threshold_given = True
            elif word.isdecimal():
                graph = graph._replace(style=graph.style._replace(print_limit=int(word)))
            else:
                raise UsageError(f"-g: '{word}' is no print limit, nor one of {', '.join(_WORDS)}")
        return graph

    def with_threshold(self, percent: float) -> "CallGraph":
        return self._replace(style=self.style._replace(min_percent=percent))

    def _with_word(self, word: str) -> "CallGraph":
        if word in SHAPES:
            return self._replace(style=self.style._replace(shape=word))
        if word in VALUES:
            return self._replace(style=self.style._replace(value=word))
        if word in TREE_KEYS:
            return self._replace(key=word)
        if word == "none":
            return self._replace(shown=False)
        return self._replace(branches=True) if word == "branch" else self._replace(order=word)


def percentage(word: str, flag: str) -> float:
    try:
        if 0 <= (percent := float(word.removesuffix("%"))) <= 100:
            return percent
    except ValueError:
        pass
    others = f", nor one of {', '.join(_WORDS)}" if flag == "-g" else ""
    raise UsageError(f"{flag}: '{word}' is no percentage from 0 to 100{others}")
