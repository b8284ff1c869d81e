"""A slider over frames drawn beforehand: plain HTML that needs no kernel and no network."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

Setting = TypeVar("Setting")

PANEL_INCHES = (3.6, 3.1)
DPI = 160

# An attribute, not a script element, so that it works wherever the HTML is inserted.
SHOW_FRAME = (
    "for (const part of this.closest('.fedlib-slider').querySelectorAll('[data-frame]'))"
    " part.style.display = part.dataset.frame === this.value ? '' : 'none';"
    "this.setAttribute('aria-valuetext', this.parentNode"
    ".querySelector(`span[data-frame='${this.value}']`).textContent)"
)


@dataclass(frozen=True)
class Frame:
    """One position of a slider: its value in words, what to notice, and a PNG for each panel."""

    value: str
    caption: str
    panels: tuple[bytes, ...] = field(repr=False)


@dataclass(frozen=True)
class Slider:
    """A figure that moves. A notebook shows it when it is a cell's last expression.

    Each of its ``frames`` has a ``value`` and a ``caption``.
    """

    label: str
    alts: tuple[str, ...]
    frames: tuple[Frame, ...] = field(repr=False)
    start: int

    def _repr_html_(self) -> str:
        def each_frame(tag: str, content: Callable[[Frame], str]) -> str:
            return "".join(
                f'<{tag} data-frame="{k}" style="display:{"" if k == self.start else "none"}">'
                f"{content(frame)}</{tag}>"
                for k, frame in enumerate(self.frames)
            )

        return (
            '<div class="fedlib-slider" style="max-width:46rem">'
            f"{each_frame('div', self._panels)}"
            '<label style="display:block;margin:.6rem 0 0">'
            f"{escape(self.label)}: <b>{each_frame('span', lambda f: escape(f.value))}</b>"
            f'<input type="range" min="0" max="{len(self.frames) - 1}" value="{self.start}" '
            f'aria-label="{escape(self.label)}" '
            f'aria-valuetext="{escape(self.frames[self.start].value)}" autocomplete="off" '
            # JupyterLab would take the arrow keys for its own shortcuts.
            'data-lm-suppress-shortcuts="true" '
            f'style="display:block;width:100%;height:2.75rem;margin:0" oninput="{SHOW_FRAME}">'
            '</label><div aria-live="polite" style="min-height:4.8em">'
            f"{each_frame('div', lambda f: escape(f.caption))}</div></div>"
        )

    def _panels(self, frame: Frame) -> str:
        """Side by side on a desktop, one above the other on a phone."""
        images = "".join(
            f'<img alt="{escape(alt)}" style="flex:1 1 15rem;min-width:0;width:15rem;margin:0" '
            f'src="data:image/png;base64,{base64.b64encode(png).decode()}">'
            for alt, png in zip(self.alts, frame.panels, strict=True)
        )
        return f'<div style="display:flex;flex-wrap:wrap;gap:4px;align-items:start">{images}</div>'


def make_slider(
    label: str,
    settings: Iterable[Setting],
    draw: Callable[[Setting, Sequence[Axes]], tuple[str, str]],
    alts: Sequence[str],
    start: int = 0,
) -> Slider:
    """Draw a frame for each setting, and put a slider under them.

    Parameters
    ----------
    label : str
        What the slider sets.
    settings : iterable
        One for each position, from left to right.
    draw : callable
        ``draw(setting, axes)`` draws on one empty ``Axes`` for each panel. It returns the
        setting in words, and a caption.
    alts : sequence of str
        Each panel's alt text.
    start : int
        The position shown first.

    Examples
    --------
    >>> def draw(power, axes):
    ...     axes[0].plot([x**power for x in range(5)])
    ...     return str(power), f"The curve ends at {4**power}."
    >>> make_slider("Power", [1, 2], draw, alts=["A power of x."]).frames[1].caption
    'The curve ends at 16.'
    """
    frames = []
    for setting in settings:
        figures = [_empty_panel() for _ in alts]
        value, caption = draw(setting, [figure.axes[0] for figure in figures])
        frames.append(Frame(value, caption, tuple(map(_png, figures))))
    if not 0 <= start < len(frames):
        raise ValueError(f"start = {start}, but the slider has {len(frames)} positions")
    return Slider(label, tuple(alts), tuple(frames), start)


def _empty_panel() -> Figure:
    """Fixed margins keep the axes still from frame to frame."""
    figure = Figure(PANEL_INCHES, DPI, facecolor="white")
    figure.set_layout_engine("none")
    figure.add_axes((0.2, 0.16, 0.76, 0.74))
    return figure


def _png(figure: Figure) -> bytes:
    """A palette makes the file about a quarter of the size."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    file = io.BytesIO()
    image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "PNG")
    return file.getvalue()
