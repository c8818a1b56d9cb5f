"""Decides whether each arm of a run is red, by its baseline, its requirements and its evals' marks."""

from collections.abc import Mapping

from niceeval.expect import Match
from niceeval.records import ArmSummary, ArmTally, Ruling, RunInfo, Summary, Tally
from niceeval_standard.compare.sides import SMALL_BASELINE, differences_in_grading
from niceeval_standard.gate.baseline import Baseline, how_to_record
from niceeval_standard.gate.comparing import compare_arms, requires_pass_rate
from niceeval_standard.gate.findings import Findings, is_red, marked_failure
from niceeval_standard.gate.histories import History, histories
from niceeval_standard.gate.requirements import check_requirements
from niceeval_standard.gate.wording import change_text, gate_sentence
from niceeval_standard.reports.differences import changed_files
from niceeval_standard.reports.text import listed, plural


def add_rulings(
    summary: Summary,
    tally: Tally,
    baselines: Mapping[str, Baseline] = {},
    matches: Mapping[str, Mapping[str, Match]] = {},
) -> None:
    """`baselines` and the `matches` of requirements are by arm. An arm under no special rule gets none."""
    for arm, own in zip(tally.arms.values(), summary["experiments"], strict=True):
        id = arm.info["id"]
        evals = histories(arm)
        is_marked = any(each.critical or each.xfail for each in evals)
        if not (id in baselines or is_marked or arm.info["settings"].get("require")):
            continue
        ruling: Ruling = {"sentence": "", "red_evals": {}, "objections": [], "notes": [], "details": {}}
        own["ruling"] = ruling
        unmet = _apply_requirements(ruling, summary, arm, own, matches.get(id, {}))
        if id in baselines:
            found = _apply_baseline(ruling, summary, arm, baselines[id])
            summary["complete"] &= not found["in_doubt"]
            terms = _changed_terms(baselines[id].run.info, summary["run"])
            ruling["sentence"] = gate_sentence(found, unmet, whole=arm.complete, terms=terms)
        else:
            _apply_marks(ruling, arm, evals)
            ruling["sentence"] = _sentence(ruling, arm, own)
        if passing := [each.id for each in evals if each.xfail and each.has("passed")]:
            ruling["notes"].append(f"Expected to fail, but passed: {listed(passing, 10)}. Remove xfail=.")


def _changed_terms(before: RunInfo, after: RunInfo) -> list[str]:
    """A check that was weakened, or turns that are not today's agent's, could hide a break."""
    terms = ["the turns were replayed"] if after["replay_of"] else []
    if edited := len(changed_files(before, after)):
        terms.append(f"{plural(edited, 'eval file')} {'was' if edited == 1 else 'were'} edited")
    return terms


def _apply_requirements(
    ruling: Ruling, summary: Summary, arm: ArmTally, own: ArmSummary, matches: Mapping[str, Match]
) -> list[str]:
    rules = arm.info["settings"].get("require") or {}
    if summary["run"]["shard"]:
        ruling["notes"].append("The rules for the suite as a whole are left to `niceeval merge`.")
    elif rules:
        checked = list(check_requirements(rules, matches, own.get("figures", {}), arm))
        ruling["details"]["requirements"] = checked
        ruling["objections"] += [problem for each in checked if (problem := each["problem"])]
    return list(ruling["objections"])


def _apply_marks(ruling: Ruling, arm: ArmTally, evals: list[History]) -> None:
    lenient = requires_pass_rate(arm.info)
    for history in evals:
        verdict, why = arm.evals[history.id].verdict, marked_failure(history)
        if history.xfail and arm.evals[history.id].errored:
            why = why or "expected to fail but errored"
        elif verdict in ("failed", "errored") and not (lenient or history.xfail):
            why = why or verdict
        if why:
            ruling["red_evals"][history.id] = why


def _sentence(ruling: Ruling, arm: ArmTally, own: ArmSummary) -> str:
    red = ruling["red_evals"]
    named = [id if why in ("failed", "errored") else f"{id} ({why})" for id, why in red.items()]
    reasons = [f"{listed(named, 3)} did not pass"] if red else []
    if reasons := [*reasons, *ruling["objections"], *([] if arm.complete else ["the run is incomplete"])]:
        return f"Red: {'; '.join(reasons)}."
    tolerated = own["counts"]["failed"] + own["counts"]["errored"]
    clauses = ["every requirement is met"] if "requirements" in ruling["details"] else []
    clauses += [f"{plural(tolerated, 'eval')} did not pass, as is allowed"] if tolerated else []
    return f"Green: {'; '.join(clauses) or 'no eval failed'}."


def _apply_baseline(ruling: Ruling, summary: Summary, arm: ArmTally, baseline: Baseline) -> Findings:
    info, (run, before, notes) = summary["run"], baseline
    found, changes, _ = compare_arms(
        before,
        arm,
        is_part=bool(info["shard"]),
        is_subset=bool(info["subset"]),
        selected=baseline.selected_by(info),
    )
    if found["unconfirmed"] and arm.complete and not (is_red(found) or found["in_doubt"]):
        # Attempts that were replayed, or merged from ungated shards, had no gate to repeat them.
        suspects = plural(len(found["unconfirmed"]), "eval")
        found["objections"].append(f"{suspects} never passed, in too few attempts to tell")
        ruling["notes"].append("Give --baseline to the run that calls the agent, which repeats such evals.")
    ruling["objections"] += found["objections"]
    for change in (*found["broken"], *found["failing"]):
        ruling["red_evals"][change["eval"]] = change_text(change)
    ruling["notes"] += [*notes, *differences_in_grading(run.info, before.info, info, arm.info)]
    if before.info["model"] != arm.info["model"]:
        ruling["notes"].append(f"The baseline's model was {before.info['model']}.")
    advice = how_to_record(arm.info["experiment"])
    if before.info["runs"] < SMALL_BASELINE:
        ruling["notes"].append(
            f"The baseline is small: {plural(before.info['runs'], 'run')} of each eval. That suits a "
            f"deterministic agent, but a noisy one needs a larger one. {advice}"
        )
    if found["stale"] and (found["new"] or "gone" in found["remarks"]):
        ruling["notes"].append(
            "The evals are no longer the baseline's. Run these evals against the unchanged agent, and give "
            "that run to --baseline. Cases that have a key= stay paired when their data changes."
        )
    elif found["stale"]:
        ruling["notes"].append(f"Too much of the baseline has no grade, so it needs replacing. {advice}")
    ruling["details"]["gate"] = {
        **found,
        **changes,
        "baseline": {"run": run.name, "runs": before.info["runs"], "git": run.info.get("git")},
    }
    return found
