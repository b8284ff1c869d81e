"""Checks and tables for the chapters. Each runs what it shows, and raises if the book is wrong."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from fedlib.claims import attack, find, form
from fedlib.claims.ledger import Entry, examine, search_fault
from fedlib.claims.search import Search

# By default pandas would cut the name of an assumption short.
pd.set_option("display.max_colwidth", None)


@dataclass(frozen=True)
class CheckedStep:
    """A step's mark and text, with the code of its check folded beneath in a notebook."""

    mark: str
    text: str
    source: str

    def __repr__(self) -> str:
        return f"{self.mark}: {self.text}"

    def _repr_html_(self) -> str:
        line = f"<b>{escape(self.mark)}:</b> {escape(self.text)}"
        if not self.source:
            return f"<p>{line}</p>"
        return f"<details><summary>{line}</summary><pre>{escape(self.source)}</pre></details>"


def step(claim_id: str, name: str) -> CheckedStep:
    """Run one step of a proof, and say what it rests on.

    >>> step("lemma-7", "drop-square")
    ✓ Checked by sympy for every N: o (2 − o) ≤ 2 o
    """
    steps = {each.name: each for each in find(claim_id).steps}
    if name not in steps:
        raise ValueError(f"{claim_id} has no step {name!r}; its steps are {', '.join(steps)}")
    chosen = steps[name]
    mark = chosen.basis.value[0].upper() + chosen.basis.value[1:]
    if chosen.check is None:
        return CheckedStep(mark, chosen.text, "")
    if not chosen.check():
        raise AssertionError(f"{claim_id}: step {name!r} does not check")
    _decorator, signature, _text, *body = inspect.getsource(chosen.check).splitlines(keepends=True)
    return CheckedStep(f"✓ {mark}", chosen.text, signature + "".join(body))


def witnesses(claim_id: str) -> pd.DataFrame:
    """Evaluate a claim's witnesses exactly: both sides, and the completions that each violates."""
    claim = find(claim_id)
    rows = {}
    for witness in claim.witnesses:
        seen = examine(claim.printed, witness)
        if seen.faults:
            raise AssertionError(f"{claim_id}: witness {seen.name!r} {'; '.join(seen.faults)}")
        rows[seen.name] = [_number(seen.lhs), _number(seen.rhs), "; ".join(seen.outside) or "none"]
    columns = ["left side", "right side", "assumption it violates"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def searches(claim_id: str, *names: str) -> pd.DataFrame:
    """Attack the named forms of a claim, or all of them, and count what the search met."""
    claim = find(claim_id)
    rows = {}
    for statement in [form(claim_id, name) for name in names] or claim.forms:
        search = attack(statement)
        if fault := search_fault(claim, statement.name, search):
            raise AssertionError(f"{claim_id}: {fault}")
        rows[statement.name] = _counts(search)
    return pd.DataFrame.from_dict(rows, orient="index")


def verdicts(entries: Iterable[Entry]) -> pd.DataFrame:
    """The ledger in short: each claim's computed verdict."""
    rows = {}
    for entry in entries:
        if entry.faults:
            raise AssertionError(f"{entry.claim.id}: {'; '.join(entry.faults)}")
        rows[entry.claim.id] = {"claim": entry.claim.title, "verdict": entry.verdict}
    return pd.DataFrame.from_dict(rows, orient="index")


def counts(entries: Iterable[Entry]) -> pd.DataFrame:
    """What the search met on every form of every claim."""
    rows = {
        (entry.claim.id, name): _counts(search)
        for entry in entries
        for name, search in entry.searches.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def _counts(search: Search) -> dict[str, Any]:
    return {
        "tried": search.tried,
        "met": search.met,
        "informative": search.informative,
        "violations": search.violations,
        "tightest ratio": "–" if search.ratio is None else f"{search.ratio:.3f}",
    }


def _number(value: Any) -> str:
    return str(value) if value.is_Rational and len(str(value)) < 14 else f"≈ {float(value):.4g}"
