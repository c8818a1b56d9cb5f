"""The gate's findings in words, as plain lines and as Markdown. What is broken comes first."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from niceeval.plugin import Json
from niceeval.records import ArmSummary
from niceeval_standard.gate.coverage import Remark
from niceeval_standard.gate.findings import UNLOADED, Change, Findings
from niceeval_standard.gate.rules import ENOUGH_BROKEN
from niceeval_standard.reports import markdown
from niceeval_standard.reports.figures import format_cost, gate_facts
from niceeval_standard.reports.text import format_duration, format_figure, format_table, listed, plural

_ROWS = 10
_NAMED = 5
# The label of each remark's line, and the words that follow its count in the headline.
_REMARKS: dict[Remark, tuple[str, str | None]] = {
    "gone": ("Gone since the baseline", "gone since the baseline"),
    "newly_xfail": ("Newly xfail", "newly xfail"),
    "newly_measured_only": ("Newly measured only", "newly measured only"),
    "no_longer_critical": ("No longer critical", "no longer critical"),
    "tolerated": ("Failing, but tolerated", "new, changed or without a baseline, and failing"),
    "no_baseline": ("Never graded in the baseline, so taken as new", None),
    "edited": ("Case data changed", "graded on changed case data"),
}


def change_text(change: Change) -> str:
    """As in "10/10 before, 0/10 now", or "critical: 0/1"."""
    if change["before"][0].isalpha() and not change["before"][-1].isdigit():
        return f"{change['before']}: {change['after']}"
    return f"{change['before']} before, {change['after']} now"


def red_reasons(found: Findings) -> list[str]:
    reasons = []
    if broken := len(found["broken"]):
        least = "at least " if broken >= ENOUGH_BROKEN and (found["unconfirmed"] or found["fell"]) else ""
        reasons.append(f"{least}{plural(broken, 'eval')} broke")
    for why in dict.fromkeys(change["before"] for change in found["failing"]):
        count = sum(change["before"] == why for change in found["failing"])
        what = plural(count, "eval file" if why == UNLOADED else "eval")
        reasons.append(f"{what} {why}" if " " in why else f"{plural(count, f'{why} eval')} failed")
    return [*reasons, *found["objections"]]


def remark_clauses(found: Findings) -> list[str]:
    """What a headline must not leave out, red or green."""
    return [
        f"{plural(len(ids), 'eval')} {'is' if len(ids) == 1 else 'are'} {words}"
        for remark, ids in found["remarks"].items()
        if (words := _REMARKS[remark][1])
    ]


def remark_facts(found: Findings, quote: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    for remark, ids in found.get("remarks", {}).items():
        shown = [*map(quote, ids[:_NAMED]), *ids[_NAMED:]]
        yield f"{_REMARKS[remark][0]} ({len(ids):,})", listed(shown, _NAMED)


def gate_sentence(found: Findings, unmet: Sequence[str], *, whole: bool, terms: Sequence[str] = ()) -> str:
    """`terms` are clauses on how this run's terms differ from the baseline's."""
    reasons = [*red_reasons(found), *unmet]
    if not whole:
        reasons.append("the run is incomplete")
    elif found["in_doubt"]:
        reasons.append("the run ended while the answer was still in doubt")
    if reasons:
        answer = f"Red: {'; '.join(reasons)}"
    else:
        answer = f"Green: nothing broke in {plural(found['compared'], 'eval')}"
    return f"{'; '.join([answer, *remark_clauses(found), *terms])}."


def _red_rows(found: Findings) -> list[Change]:
    return [*found["broken"], *found["failing"], *found["fell"]]


def _named(changes: Sequence[Change], quote: Callable[[str], str]) -> str:
    shown = [f"{quote(each['eval'])} ({each['before']} → {each['after']})" for each in changes[:_NAMED]]
    return listed([*shown, *(each["eval"] for each in changes[_NAMED:])], _NAMED)


def could_go_unseen(found: Findings, quote: Callable[[str], str] = str) -> str | None:
    if found["unseen"] is None or found["objections"]:
        return None
    text = f"a drop in the pass rate of up to {found['unseen'] * 100:.1f} points"
    if ids := found["unguarded"]:
        named = listed([*map(quote, ids[:3]), *ids[3:]], 3)
        evals = named if len(ids) == 1 else f"any one of {named}"
        text += f", or a break in {evals} (too few passes or runs to show one)"
    return text


def finding_facts(found: Findings, quote: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """A label and a line for all but the red evals. `quote` is applied to the user's own names."""
    yield from remark_facts(found, quote)
    moved = [
        f"{quote(name)} {format_figure(name, each['before'])} → {format_figure(name, each['after'])}"
        + (" (beyond chance)" if each["worsened"] else "")
        for name, each in sorted(found["figures"].items(), key=lambda item: not item[1]["worsened"])
        if name != "error_rate" or each["before"] or each["after"]
    ]
    if moved:
        yield "Suite", listed(moved, 6)
    if found["unconfirmed"]:
        yield "Too few attempts to tell", _named(found["unconfirmed"], quote)
    if found["flickered"]:
        yield "Only flickered", _named(found["flickered"], quote)
    if unseen := could_go_unseen(found, quote):
        yield "Could have gone unseen", unseen


def run_facts(
    arm: ArmSummary, gate: Mapping[str, Json], quote: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    evals = max(sum(arm["counts"].values()), 1)
    cost = f"{plural(gate['attempts'], 'attempt')}, {gate['attempts'] / evals:.2f} an eval"
    bills = [usage for usage in (arm["usage"], arm["opponent_usage"], arm["judge_usage"]) if usage]
    if paid := [bill["cost_usd"] for bill in bills if bill["cost_usd"] is not None]:
        partly = any(bill["priced"] != bill["attempts"] for bill in bills)
        cost += f", {'at least ' if partly else ''}{format_cost(sum(paid))}"
    yield "Cost", cost
    changes = [
        f"{spell(gate[name]['a'])} → {spell(gate[name]['b'])}"
        for name, spell in (("cost", format_cost), ("latency", format_duration))
        if gate[name] and spell(gate[name]["a"]) != spell(gate[name]["b"]) and gate[name]["b"] >= 0.0001
    ]
    if changes:
        yield "One attempt", ", ".join(changes)
    baseline, git = gate["baseline"], gate["baseline"]["git"]
    where = f" at {git['commit'][:7]}{' with changes' if git['dirty'] else ''}" if git else ""
    new = f"; {gate['new']:,} new" if gate["new"] else ""
    yield "Baseline", f"{quote(baseline['run'])}{where}, {plural(baseline['runs'], 'run')} of each eval{new}"


def red_lines(found: Findings) -> Iterator[str]:
    rows = _red_rows(found)
    for change in rows[:_ROWS]:
        cause = f"  {change['cause']}" if change["cause"] else ""
        yield f"✗ {change['eval']} ({change_text(change)}){cause}"
    if len(rows) > _ROWS:
        yield f"… and {len(rows) - _ROWS:,} more"


def red_table(found: Findings) -> Iterator[str]:
    if rows := _red_rows(found):
        cells = [
            [
                markdown.code_cell(each["eval"]),
                markdown.text(each["before"]),
                markdown.text(each["after"]),
                markdown.code_cell(each["cause"][:200]) if each["cause"] else "",
            ]
            for each in rows[:_ROWS]
        ]
        if len(rows) > _ROWS:
            cells.append([f"and {len(rows) - _ROWS:,} more", "", "", ""])
        yield from (*markdown.table([["Eval", "Before", "Now", "Why"], *cells]), "")


def gate_lines(arm: ArmSummary, gate: Json) -> Iterator[str]:
    """For the console. `gate` is the part of the arm's ruling."""
    if red := list(red_lines(gate)):
        yield from (*(f"  {line}" for line in red), "")
    yield from (f"  {line}" for line in format_table(gate_facts(arm)))


def gate_markdown(arm: ArmSummary, gate: Json) -> Iterator[str]:
    yield from red_table(gate)
    for label, line in (*finding_facts(gate, markdown.code), *run_facts(arm, gate, markdown.code)):
        # Two dollar signs in a line would be taken for a formula.
        escaped = line.replace("$", "\\$") if label in ("Cost", "One attempt") else line
        yield f"- **{label}:** {escaped}"
