"""One measured figure, and how a list of them is printed."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""
    met: bool | None = None


def show(figures: Iterable[Figure]) -> None:
    table = Table("measure", "result", "target", "met", box=None)
    for figure in figures:
        met = {True: "yes", False: "NO", None: ""}[figure.met]
        table.add_row(*map(Text, (figure.name, figure.value, figure.target, met)))
    Console(width=160).print(table)


def main(measure: Callable[[bool], list[Figure]]) -> None:
    show(measure("--quick" in sys.argv))
