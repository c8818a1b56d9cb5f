"""`niceeval compare`."""

import json
import random

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from harness import Project
from niceeval._model.records import AttemptRow
from niceeval._records.tally import ArmTally
from niceeval_standard.compare.comparison import compare, format_difference

ODD = "a|b`<img src=x>@team"
FILES = {
    "experiments/m.py": """
        from niceeval import define_experiment
        from niceeval.adapter import TurnResult, define_agent

        @define_agent
        async def bot(input, ctx):
            n = int(input.text)
            if ctx.model == "crash" and n >= 10:
                raise RuntimeError("too hard")
            right = n < 10 if ctx.model != "new@2" else 0 < n < 20
            usage = {"cost_usd": 0.03 if ctx.model == "new@2" else 0.02}
            return TurnResult(data=right, usage=usage)

        experiment = define_experiment(agent=bot, model=["old", "new@2", "crash"])
    """,
    "evals/q.eval.py": f"""
        from niceeval import define_eval
        from niceeval.expect import equals

        @define_eval(cases=list(range(30)), key=lambda n: f"{{n:02}}" if n else {ODD!r})
        async def test(t, case):
            t.check((await t.send(str(case))).data, equals(True))
    """,
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("compare") / "project").write(FILES)
    project.run("exp", "m", code=1)
    project.run("exp", "m:old", "--failed", code=1)
    return project


def test_a_better_arm(ran):
    found = json.loads(
        ran.run("compare", "m:old", "m:new@2", "--json", "--fail-on-regression", code=0).stdout
    )
    assert (found["pairs"], found["difference"], found["outcome"]) == (30, pytest.approx(0.3), "better")
    assert found["p_value"] == pytest.approx(stats.binomtest(10, 11).pvalue)
    assert 0 < found["ci95"][0] < 0.3 < found["ci95"][1]
    assert (found["flickered"], found["fixes"]) == ([f"q/{ODD}"], [f"q/{n}" for n in range(10, 20)])
    assert found["regressions"] == []
    assert found["cost"]["difference"] == pytest.approx(0.01)
    assert found["sides"]["a"]["run"] == ran.records()[0].name
    assert "is a subset, and was passed over" in found["notes"][0]


def test_a_drop_fails_the_gate_only_when_asked(ran):
    sides = (f"m:new@2@{ran.records()[0]}", "m:old")
    assert "B is worse than A in pass rate: -30.0 points" in ran.run("compare", *sides, code=0).stdout
    assert (
        "pass_rate fell from 63.3% to 33.3%"
        in ran.run("compare", *sides, "--fail-on-regression", code=1).stderr
    )


def test_crashing_on_hard_cases_wins_nothing(ran):
    outcome = ran.run("compare", "m:old", "m:crash", "--json", "--fail-on-regression", code=1)
    found = json.loads(outcome.stdout)
    assert (found["difference"], found["errors"]["b"], len(found["errors"]["new"])) == (0, 20, 20)
    assert "error_rate rose from 0.0% to 66.7%" in outcome.stderr


def test_a_rerun_of_failures_cannot_pass_the_gate(ran):
    whole, rerun = (record.name for record in ran.records())
    outcome = ran.run("compare", whole, rerun, "--fail-on-regression", code=1)
    assert "chosen for failing" in outcome.stderr
    assert "Not paired, only in A (10)" in outcome.stdout


def test_a_subset_cannot_vouch_for_the_evals_it_lacks(project):
    def gate(a, b, code):
        names = [f"m:old@{project.records()[index].name}" for index in (a, b)]
        return project.run("compare", *names, "--fail-on-regression", code=code).stderr

    project.write(FILES).run("exp", "m:old", code=1)
    project.run("exp", "m:old", "q/2*", code=1)
    project.write({"evals/q.eval.py": FILES["evals/q.eval.py"].replace("range(30)", "range(25)")})
    project.run("exp", "m:old", code=1)
    project.run("exp", "m:old", "q/2*", code=1)
    assert "B is a subset, and lacks 20 evals that A counted" in gate(0, 1, code=1)
    # A few evals were removed from the project, and then added to it, where they fail.
    assert gate(0, 2, code=0) == ""
    assert "5 new evals failed" in gate(2, 0, code=1)
    assert "lacks" not in gate(1, 3, code=1)


def test_markdown_keeps_ids_as_text(ran):
    text = ran.run("compare", "m:old", "m:new@2", "--markdown", code=0).stdout
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert "<code>q/a|b`&lt;img src=x&gt;@team</code>" in page
    assert "<img" not in page and "<td>33.3%</td>" in page and "<strong>B is better than A" in page


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("m:olde", "Did you mean 'm:old'?"),
        ("m@{}", "has 3 arms"),
        ("m:old@1999", "no record is named '1999'"),
        ("other@latest", "has no experiment 'other'"),
    ],
)
def test_a_side_that_names_no_one_arm(ran, side, message):
    assert message in ran.run("compare", "m:crash", side.format(ran.records()[0].name), code=2).stderr


def arm(results, *, runs=1, early_exit=False, planned=None, scores=None, hashes=None):
    """`results` has a letter for each attempt of each eval. `i` was interrupted, and `j` lost its judge."""
    verdicts = {"p": "passed", "f": "failed", "e": "errored", "s": "skipped", "i": "errored", "j": "errored"}
    info = {
        "id": "x",
        "runs": runs,
        "early_exit": early_exit,
        "planned": planned or len(results),
        "settings": {},
    }
    tally = ArmTally(info)
    blank = AttemptRow(*[None] * len(AttemptRow._fields))._replace(duration=1.0, warnings=0, undecided=0)
    for id, letters in results.items() if isinstance(results, dict) else enumerate(results):
        for attempt, letter in enumerate(letters):
            row = blank._replace(eval=str(id), attempt=attempt, verdict=verdicts[letter])
            row = row._replace(unfinished=letter == "i", case_hash=(hashes or {}).get(id))
            row = row._replace(measurements=[("judge", None)]) if letter == "j" else row
            score = scores and (scores[id]() if callable(scores[id]) else scores[id])
            tally.add(row._replace(scored=True, score=score) if scores else row)
    return tally


def test_what_cannot_be_paired_is_listed():
    a = arm({"both": "p", "gone": "p", "case": "p", "skip": "p", "cut": "p"}, hashes={"case": "1"})
    b = arm({"both": "p", "new": "e", "case": "f", "skip": "s", "cut": "i"}, hashes={"case": "2"})
    found = compare(a, b)
    assert (found["pairs"], found["regressions"], found["errors"]["new"]) == (1, [], ["new"])
    assert found["unpaired"] == {
        "only_in_a": ["gone"],
        "only_in_b": ["new"],
        "case_differs": ["case"],
        "skipped": ["skip"],
        "ungraded": [],
        "unfinished": ["cut"],
    }


def test_skipping_what_a_counted_fails_the_gate():
    whole, skipping = arm("p" * 20), arm("p" + "s" * 19)
    assert compare(whole, skipping)["gate_failures"][0] == "19 evals that the baseline counted got skipped"
    few = arm("p" * 15 + "s" * 5)
    assert compare(few, whole)["gate_failures"] == compare(skipping, skipping)["gate_failures"] == []


def test_no_pair_is_no_answer():
    found = compare(arm({"a": "p"}), arm({"b": "p"}))
    assert (found["difference"], found["ci95"], found["p_value"]) == (None, None, None)
    assert found["gate_failures"] == ["too little could be compared: 0 of 1 eval"]


def test_an_incomplete_side_is_provisional_and_red():
    whole, part = arm("p" * 20), arm("p" * 10, planned=20)
    assert not compare(whole, whole)["gate_failures"]
    for found in (compare(whole, part), compare(part, whole)):
        assert found["sentence"].startswith("Provisionally") and "incomplete" in found["gate_failures"][-1]


def test_early_exit_is_compared_by_first_attempts():
    # The same coin on both sides. Counting every attempt of the second would make it 62.5%.
    full = arm(["pp", "pf", "fp", "ff"] * 50, runs=2)
    early = arm(["p", "p", "fp", "ff"] * 50, runs=2, early_exit=True)
    found = compare(full, early)
    assert (found["b"], found["difference"]) == (0.5, 0)
    assert "early exit" in found["gate_failures"][0]


def test_more_runs_of_the_same_evals_are_not_more_evals():
    found = compare(arm(["f" * 50] * 3, runs=50), arm(["p" * 50] * 3, runs=50))
    assert (found["pairs"], found["outcome"]) == (3, "cannot_tell")
    assert f"about {found['more_evals']} more evals" in found["sentence"]


def test_a_drop_in_score_fails_the_gate():
    a, b = arm("p" * 12, scores=list(range(12))), arm("p" * 11 + "f", scores=[*range(-2, 9), None])
    found = compare(a, b)
    assert (found["score"]["pairs"], found["score"]["difference"]) == (11, -2)
    assert "B is worse than A in score: -2 " in found["sentence"]
    assert found["gate_failures"] == ["score fell from 5 to 3"]
    assert "leaves out 1 eval" in found["notes"][0]


def test_a_small_scored_suite_in_which_nothing_passes_any_more_is_red():
    found = compare(arm("p" * 6, scores=[1] * 6), arm("f" * 6, scores=[0] * 6))
    assert found["outcome"] == "worse"
    assert found["gate_failures"] == ["pass_rate fell from 100.0% to 0.0%"]


def test_evals_that_die_are_red_however_few():
    found = compare(arm(["p" * 20] * 50, runs=20), arm(["f" * 20] * 5 + ["p" * 20] * 45, runs=20))
    assert found["regressions"] == list("01234") and found["gate_failures"][0] == "5 evals broke"
    assert found["sentence"] == "B is worse than A on these evals: 5 evals broke."


def test_cases_pair_by_content_after_an_inserted_row():
    def rows(cases, broken):
        ids = {f"q/{index:04}": case for index, case in enumerate(cases)}
        return arm({id: "f" if case in broken else "p" for id, case in ids.items()}, hashes=ids)

    cases = [f"case {n}" for n in range(50)]
    found = compare(rows(cases, ()), rows([*cases[:3], "new", *cases[3:]], cases[3:]))
    assert (found["pairs"], len(found["regressions"]), found["renamed"]["q/0050"]) == (50, 47, "q/0049")
    assert found["gate_failures"] == ["pass_rate fell from 100.0% to 6.0%"]


@pytest.mark.parametrize("evals", ["e" * 50, "e" * 20 + "p" * 30], ids=["all", "many"])
def test_errors_on_both_sides_show_nothing(evals):
    assert "too little could be compared" in compare(arm(evals), arm(evals))["gate_failures"][0]


def test_a_transient_error_is_green():
    a = arm(["epppp"] * 5 + ["ppppp"] * 45, runs=5)
    b = arm(["ppppp"] * 49 + ["epppp"], runs=5)
    assert compare(a, b)["gate_failures"] == []


def test_a_judges_outage_is_missing_data():
    flaky, whole = arm("pppj" * 15), arm("p" * 60)
    for found in (compare(flaky, whole), compare(whole, flaky)):
        assert (found["pairs"], found["difference"], found["gate_failures"]) == (45, 0, [])
        assert len(found["unpaired"]["ungraded"]) == 15


@pytest.mark.parametrize("runs", [1, 5, 10])
def test_score_evals_that_collapse_are_the_regressions(runs):
    chance = random.Random(1)

    def scored(collapsed):
        usual = [10] * 10 + [lambda: chance.choice([9, 10])] * 30
        return arm(["p" * runs] * 40, runs=runs, scores=[0] * collapsed + usual[collapsed:])

    found = compare(scored(0), scored(10))
    assert found["regressions"] == list("0123456789") and found["gate_failures"]
    assert compare(scored(0), scored(0))["regressions"] == []


def test_identical_noisy_code_has_no_regressions():
    chance = random.Random(1)
    a, b = (arm([chance.choices("pf", [9, 1], k=5) for _ in range(50)], runs=5) for _ in "ab")
    found = compare(a, b)
    assert found["flickered"] and not found["regressions"] and not found["gate_failures"]


def test_rounding_never_contradicts_the_outcome():
    found = {"difference": 0.02, "ci95": (0.00003, 0.04), "p_value": 0.04996}
    assert format_difference(found, rate=True) == "+2.0 points (95% CI +0.003 to +4.0, p = 0.049)"
