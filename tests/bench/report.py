"""The results as Markdown. Tables are printed as they come, and the targets are gathered."""

import math
import sys


def figure(value):
    """Three significant digits, but whole numbers in full."""
    if isinstance(value, str):
        return value
    if isinstance(value, int) or abs(value) >= 100 or not value:
        return f"{value:,.0f}"
    return f"{value:.{min(2 - math.floor(math.log10(abs(value))), 3)}f}"


def markdown_table(title, columns, rows):
    lines = [columns, ["---"] + ["--:"] * (len(columns) - 1), *rows]
    return f"### {title}\n\n" + "".join(
        f"| {' | '.join(map(figure, line))} |\n" for line in lines)


def progress(text):
    print(f"… {text}", file=sys.stderr, flush=True)


class Report:
    def __init__(self):
        self.tables = []
        self.targets = []

    def table(self, title, columns, rows):
        self.tables.append(markdown_table(title, columns, rows))
        print(self.tables[-1], flush=True)

    def at_least(self, what, value, bound, unit="×"):
        self._target(what, value, f"≥ {bound}", unit, value >= bound)

    def at_most(self, what, value, bound, unit="×"):
        self._target(what, value, f"≤ {bound}", unit, value <= bound)

    def _target(self, what, value, bound, unit, is_met):
        self.targets.append([what, figure(value) + unit, bound + unit,
                             "yes" if is_met else "**no**"])

    def failure(self, section):
        self.targets.append([f"The section `{section}` failed", "", "", "**no**"])

    def target_table(self):
        return markdown_table("Targets", ["", "measured", "target", "met"], self.targets)
