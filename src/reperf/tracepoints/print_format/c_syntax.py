"""Parses the C expressions of a print format, as they stand after the preprocessor."""

import re
from collections.abc import Callable

from reperf.tracepoints.fields import Unprintable
from reperf.tuples import NamedTuple

MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""\s*("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\\w{1,3}|\\.)'|\w+|->|<<|>>|[<>=!]=|&&|\|\||\S)""",
    re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_ESCAPED_LETTERS = {"n": "\n", "t": "\t", "r": "\r"}
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {
    operator: level for level, group in enumerate(_LEVELS, 1) for operator in group.split()
}
_TYPE_KEYWORDS = {"struct", "union", "enum", "const", "void"}


class Node(NamedTuple):
    """`kind` is an operator, or one of: number, string, name, field, call, cast, sizeof, braces."""

    kind: str
    text: str = ""
    operands: tuple["Node", ...] = ()
    depth: int = 1


def _node(kind: str, text: str, *operands: Node) -> Node:
    depth = 1 + max((operand.depth for operand in operands), default=0)
    if depth > MAX_DEPTH:
        raise Unprintable(f"more than {MAX_DEPTH} levels of nesting")
    return Node(kind, text, operands, depth)


def parse_arguments(source: str, is_type: Callable[[str], bool]) -> list[Node]:
    """The expressions of a list with commas. Only `is_type` can tell a cast from parentheses."""
    return _Parser(source, is_type).list_until("")


class _Parser:
    def __init__(self, source: str, is_type: Callable[[str], bool]) -> None:
        self._tokens = _tokens(source)
        self._position = 0
        self._is_type = is_type
        self._nesting = 0

    def list_until(self, closing: str) -> list[Node]:
        items = []
        while not self._accept(closing):
            items.append(self._conditional())
            if self._peek() != closing:
                self._expect(",")
        return items

    def _peek(self, ahead: int = 0) -> str:
        position = self._position + ahead
        return self._tokens[position] if position < len(self._tokens) else ""

    def _next(self) -> str:
        token = self._peek()
        self._position += 1
        return token

    def _accept(self, token: str) -> bool:
        found = self._peek() == token
        self._position += found
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise Unprintable(f"'{self._peek()}' where '{token}' belongs")

    def _nested(self, parse: Callable[[], Node]) -> Node:
        self._nesting += 1
        if self._nesting > MAX_DEPTH:
            raise Unprintable(f"more than {MAX_DEPTH} levels of nesting")
        node = parse()
        self._nesting -= 1
        return node

    def _conditional(self) -> Node:
        condition = self._binary(1)
        if not self._accept("?"):
            return condition
        if self._accept(":"):
            return _node("?:", "", condition, self._nested(self._conditional))
        chosen = self._nested(self._conditional)
        self._expect(":")
        return _node("?", "", condition, chosen, self._nested(self._conditional))

    def _binary(self, lowest: int) -> Node:
        left = self._nested(self._unary)
        while (level := _PRECEDENCE.get(self._peek(), 0)) >= lowest:
            operator = self._next()
            left = _node(operator, "", left, self._nested(lambda: self._binary(level + 1)))
        return left

    def _unary(self) -> Node:
        if self._peek() in ("-", "+", "!", "~", "&", "*"):
            return _node(f"unary{self._next()}", "", self._nested(self._unary))
        if self._accept("sizeof"):
            if type_name := self._type_in_parentheses():
                return Node("sizeof", type_name)
            return _node("sizeof", "", self._nested(self._unary))
        if type_name := self._type_in_parentheses():
            return _node("cast", type_name, self._nested(self._unary))
        node = self._primary()
        while True:
            if self._accept("["):
                node = _node("[", "", node, self._conditional())
                self._expect("]")
            elif node == Node("name", "REC") and self._accept("->"):
                node = Node("field", self._next())
            elif node == Node("field", "ent") and self._accept("."):  # the common header
                node = Node("field", f"common_{self._next()}")
            else:
                return node

    def _type_in_parentheses(self) -> str | None:
        first = self._peek(1)
        if self._peek() != "(" or not (first in _TYPE_KEYWORDS or self._is_type(first)):
            return None
        self._next()
        words = []
        while self._peek().isidentifier() or self._peek() == "*":
            words.append(self._next())
        self._expect(")")
        return " ".join(word for word in words if word != "const")

    def _primary(self) -> Node:
        token = self._next()
        if token == "(":
            if self._peek() == "{":
                raise Unprintable("C statements")
            node = self._conditional()
            self._expect(")")
            return node
        if token == "{":
            return _node("braces", "", *self.list_until("}"))
        if token.startswith('"'):
            pieces = [token]
            while self._peek().startswith('"'):
                pieces.append(self._next())
            return Node("string", "".join(map(_unquote, pieces)))
        if token.startswith("'") and len(character := _unquote(token)) == 1:
            return Node("number", str(ord(character)))
        if token[:1].isdecimal():
            return Node("number", token)
        if not token.isidentifier():
            raise Unprintable(f"'{token}' where a value belongs")
        if self._accept("("):
            return _node("call", token, *self.list_until(")"))
        return Node("name", token)


def _tokens(source: str) -> list[str]:
    tokens = []
    for match in _TOKEN.finditer(source.strip()):
        if match[1] == '"':
            raise Unprintable("a string with no end")
        tokens.append(match[1])
    return tokens


def _unquote(literal: str) -> str:
    return _ESCAPE.sub(_escaped_character, literal[1:-1])


def _escaped_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED_LETTERS.get(code, code)
