"""An analysis as plain text."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from fedlib.analysis import wording
from fedlib.analysis.results import Analysis

WIDTH = 78
WIDEST_COLUMN = 40  # one long name should not push every row aside


def as_text(analysis: Analysis) -> str:
    """The verdict, the evidence, and a line for each client. No name is cut or wrapped."""
    clients = [wording.client_cells(client) for group in analysis.groups for client in group]
    blocks = [
        analysis.verdict,
        "\n".join([_wrap(wording.question(analysis)), *(f"- {note}" for note in analysis.notes)]),
        _aligned(wording.loss_rows(analysis), right=(1, 2)),
        "\n".join(
            _wrap(say(analysis)) for say in (wording.gain, wording.setting, wording.firmness)
        ),
        _aligned([wording.CLIENT_COLUMNS, *clients], right=(1, 2, 3, 4, 6)),
        _wrap(wording.client_key(analysis)),
    ]
    return "\n".join(wording.visible(line) for line in "\n\n".join(blocks).split("\n"))


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


def _aligned(rows: Sequence[Sequence[str]], right: Sequence[int]) -> str:
    widths = [min(WIDEST_COLUMN, max(map(cell_len, cells))) for cells in zip(*rows, strict=True)]

    def pad(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return gap + cell if column in right else cell + gap

    return "\n".join("  ".join(pad(*cell) for cell in enumerate(row)).rstrip() for row in rows)
