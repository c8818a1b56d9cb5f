"""`exp --baseline`, on a simulated agent whose behaviour is set by a file."""

import json
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import niceeval
from harness import Project
from niceeval.plugin import UsageError

# A case's entry in plan.json is its pass rate, or a letter for each attempt, of which the last repeats:
# pass, fail, error, skip, be rude, kill the process, or leave the judge without an answer (u, and v).
FILES = {
    "experiments/ci.py": """
        import json, os, pathlib, random
        from niceeval import define_experiment
        from niceeval.adapter import TurnResult, define_agent

        PLAN = json.loads((pathlib.Path(__file__).parent.parent / "plan.json").read_text())

        @define_agent
        async def bot(input, ctx):
            how = PLAN.get(input.text, PLAN.get("*", "p"))
            if not isinstance(how, str):
                how = "fp"[random.Random(f"{PLAN['seed']} {input.text} {ctx.attempt}").random() < how]
            letter = how[min(ctx.attempt, len(how) - 1)]
            if letter == "k" and os.environ.get("DIE"):
                os._exit(9)
            if letter == "e":
                raise RuntimeError("502")
            return TurnResult(data=letter, usage={"cost_usd": PLAN.get("cost", 0.01)})

        experiment = define_experiment(agent=bot, **PLAN.get("experiment", {}))
    """,
    "evals/q.eval.py": """
        import json, pathlib
        from niceeval import define_eval
        from niceeval.expect import Match, Result, equals

        PLAN = json.loads((pathlib.Path(__file__).parent.parent / "plan.json").read_text())

        class Tone(Match):
            measures = True

            def evaluate(self, letter):
                if letter in "uv":
                    return Result("unavailable", "the judge is down")
                return Result("measured", value=0.1 if letter == "r" else 0.9)

        @define_eval(cases=PLAN.get("cases", list(map(str, range(20)))), **PLAN.get("eval", {}))
        async def test(t, case):
            letter = (await t.send(case)).data
            if letter == "s":
                t.skip()
            t.check(letter in "pruv", equals(True)).label("right")
            tone = t.check(letter, Tone("tone"))
            if letter != "v":
                tone.at_least(0)
    """,
}
CASES = list(map(str, range(20)))


def plan(project, behaviour):
    return project.write({"plan.json": json.dumps(behaviour)})


def run(project, behaviour, *evals, **options):
    return niceeval.run_sync("ci", evals or None, root=plan(project, behaviour).root, **options)


def ruling(record):
    return record.summary["experiments"][0]["ruling"]


def attempts(record):
    return Counter(row.eval for row in record.rows())


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A baseline of ten runs, in which q/0001 passes half the time and q/0002 never does."""
    project = Project(tmp_path_factory.mktemp("gate") / "project").write(FILES)
    run(project, USUAL, runs=10)
    return project


USUAL = {"1": "pf" * 5, "2": "f"}


@pytest.fixture
def based(recorded, project):
    shutil.copytree(recorded.root, project.root, dirs_exist_ok=True)
    return project


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        pytest.param({}, "Green: nothing broke in 20 evals.", id="unchanged"),
        pytest.param({"5": "fp"}, "Green", id="a flicker"),
        pytest.param({"5": "ep"}, "Green", id="a transient error"),
        pytest.param({"5": "up", "6": "uup"}, "Green: nothing broke in 20", id="a judge's hiccup"),
        pytest.param({"2": "p"}, "Green", id="a fix"),
        pytest.param({"cases": ["new", *CASES]}, "Green: nothing broke in 20", id="an inserted row"),
        pytest.param({"cases": CASES[:-2]}, "Green: nothing broke in 18", id="removed rows"),
        pytest.param({"5": "f"}, "Red: 1 eval broke", id="one breaks"),
        pytest.param({"5": "e"}, "Red: 1 eval broke", id="one always errors"),
        pytest.param({"5": "ffpf"}, "Red: 1 eval broke", id="one seldom passes"),
        pytest.param({"5": "u"}, "Red: 1 eval no longer graded", id="one is never graded"),
        pytest.param({"5": "s"}, "Red: 1 eval that the baseline counted got skipped", id="one is skipped"),
        pytest.param({"*": "u", "1": "u"}, "too little could be compared", id="the judge is down"),
        pytest.param({"*": "v"}, "tone.mean got no answer", id="a judge that gates nothing is down"),
        pytest.param({"*": "r"}, "Red: tone.mean fell from 0.9 to 0.18", id="a measurement falls"),
        pytest.param(dict.fromkeys("345678", "fp" * 5), "Red: pass_rate fell", id="many get flaky"),
        pytest.param({"1": "e", "2": "e", "3": "ep" * 5}, "error_rate rose", id="errors rise"),
        pytest.param({"cases": ["new", *CASES], "new": "f"}, "Red: 1 new eval failed", id="a new one fails"),
        pytest.param({"cases": ["new", *CASES], "5": "f"}, "Red: 1 eval broke", id="a shifted one breaks"),
        pytest.param(
            {"cases": CASES[:10]}, "Red: too little could be compared: 10 of 20", id="half are gone"
        ),
        pytest.param({"eval": {"critical": True}}, "Red: 1 critical eval failed", id="critical"),
        pytest.param({"eval": {"xfail": "later"}, "5": "f"}, "Green", id="an accepted break"),
        pytest.param({"eval": {"xfail": "later"}, "5": "e"}, "expected to fail but errored", id="xfail errs"),
        pytest.param(
            {"cost": 0.013, "experiment": {"max_growth": {"cost": 0.2}}}, "Red: cost grew by 30%", id="dearer"
        ),
        pytest.param(
            {"cost": 0.012, "experiment": {"max_growth": {"cost": 0.2}}}, "Green", id="a bit dearer"
        ),
    ],
)
def test_the_answer(based, change, sentence):
    record = run(based, USUAL | change, baseline="ci")
    assert sentence in ruling(record)["sentence"]
    assert record.passed == sentence.startswith("Green") and record.summary["complete"]


def test_attempts_go_only_where_the_doubt_is_and_bias_no_figure(based):
    record = run(based, USUAL | {"5": "f", "6": "fp"}, baseline="ci")
    assert {id: n for id, n in attempts(record).items() if n > 1} == {"q/0005": 10, "q/0006": 2}
    [arm] = record.summary["experiments"]
    assert (arm["figures"]["pass_rate"], arm["extra_attempts"]) == (17 / 20, 10)
    assert arm["usage"]["cost_usd"] == pytest.approx(0.30) and arm["figures"]["cost"] == pytest.approx(0.01)


def test_every_report_gives_the_same_answer(based):
    flags = ("exp", "ci", "--baseline", "ci", "--junit", "j.xml", "--markdown", "c.md")

    def red_cases():
        cases = ElementTree.parse(based.root / "j.xml").iter("testcase")
        return {case.get("name"): each.get("message") for case in cases for each in case.iter("failure")}

    assert "Gate:     Green" in plan(based, USUAL | {"6": "fp"}).run(*flags, code=0).stdout
    assert not red_cases() and "✅" in (based.root / "c.md").read_text()

    shown = plan(based, USUAL | {"5": "f", "6": "fp"}).run(*flags, code=1).stdout
    assert "✗ q/0005 (10/10 before, 0/10 now)  evals/q.eval.py:20: right" in shown and "q/0002" not in shown
    assert list(red_cases()) == ["q/0005"] and red_cases()["q/0005"].startswith("10/10 before, 0/10 now")
    page = MarkdownIt("commonmark").enable("table").render((based.root / "c.md").read_text())
    top = page.partition("<details>")[0]
    for part in (
        "❌ niceeval: 1 eval broke",
        "<td>0/10</td>",
        "<code>q/0006</code> (10/10 → 1/2)",
        "$0.3000",
    ):
        assert part in top
    assert "Could have gone unseen" in top and top.count("<li>") <= 6
    red = based.run("query", "--sql", "SELECT eval FROM evals WHERE red", "--format", "csv", code=0).stdout
    assert red.split() == ['"eval"', '"q/0005"']
    told = based.run("compare", based.records()[0], "ci", "--fail-on-regression", code=1)
    assert told.stderr == "--fail-on-regression: 1 eval broke.\n"

    based.run("exp", "ci", "--baseline", "nowhere", *flags[4:], code=2)
    assert not (based.root / "j.xml").exists() and not (based.root / "c.md").exists()


@pytest.mark.parametrize("ref", ["ci", "latest"])
def test_a_red_run_never_becomes_its_own_baseline(based, ref):
    assert [run(based, USUAL | {"5": "f"}, baseline=ref).passed for _ in range(2)] == [False, False]


def test_a_deterministic_agent_needs_one_run(project):
    run(project.write(FILES), {"2": "f"})
    assert run(project, {"2": "f"}, baseline="ci").passed
    record = run(project, {"2": "f", "7": "f"}, baseline="ci")
    assert ruling(record)["red_evals"] == {"q/0007": "1/1 before, 0/10 now"}
    assert "`niceeval exp ci --runs 10`" in ruling(record)["notes"][0]


def test_repeats_stop_once_twenty_evals_are_confirmed(project):
    cases = {"cases": list(map(str, range(100)))}
    run(project.write(FILES), cases)
    record = run(project, cases | {"*": "f"}, baseline="ci")
    assert "Red: at least 2" in ruling(record)["sentence"] and attempts(record).total() < 400


def test_a_subset_answers_for_itself(based):
    assert run(based, USUAL | {"5": "f"}, "q/001*", baseline="ci").passed
    assert not run(based, USUAL | {"5": "f"}, "q/0005", baseline="ci").passed


def test_a_spent_budget_is_not_green_and_resume_goes_on(based):
    flickers = USUAL | {"19": "ffp"}
    stopped = run(based, flickers, baseline="ci", budget=0.2, max_concurrency=1)
    assert not stopped.passed and not stopped.summary["complete"]
    assert "still in doubt" in ruling(stopped)["sentence"]
    resumed = run(based, flickers, baseline="ci", resume=True)
    assert resumed.passed and max(Counter(row[:3] for row in resumed.rows()).values()) == 1


def test_a_killed_run_is_not_green_and_resume_goes_on(based):
    plan(based, {"*": "p", "19": "fk", "experiment": {"max_concurrency": 1}})
    based.run("exp", "ci", "--baseline", "ci", env={"DIE": "1"}, code=9)
    with niceeval.records.find_run(based.root) as killed:
        assert not killed.summary["complete"]
    assert "1 eval broke" in based.run("exp", "ci", "--baseline", "ci", "--resume", code=1).stdout


def test_the_baseline_itself_is_not_resumed(project):
    run(project.write(FILES), {})
    with pytest.raises(UsageError, match="cannot resume"):
        run(project, {}, baseline="ci", resume=True)


@pytest.mark.parametrize(
    ("change", "code", "sentence"),
    [
        pytest.param({"cases": ["new", *CASES]}, 0, "Green: nothing broke in 20", id="an inserted row"),
        pytest.param({"5": "f"}, 1, "Red: 1 eval broke", id="one breaks"),
        pytest.param(dict.fromkeys("345678", "fp"), 1, "Red: pass_rate fell", id="only the whole shows it"),
    ],
)
def test_shards_are_gated_when_merged(based, change, code, sentence):
    shards = [run(based, USUAL | change, baseline="ci", shard=f"{n}/2").folder for n in (1, 2)]
    assert sentence in based.run("merge", *shards, "--markdown", "c.md", code=code).stdout
    assert "✅❌"[code] in (based.root / "c.md").read_text()


def test_a_missing_shard_is_red_until_it_is_resumed(based):
    based.run("merge", run(based, USUAL, baseline="ci", shard="1/2").folder, code=1)
    assert run(based, USUAL, baseline="ci", resume=True).passed


def test_plain_shards_take_a_baseline_when_merged(based):
    shards = [run(based, USUAL, runs=10, shard=f"{n}/2").folder for n in (1, 2)]
    based.run("merge", *shards, "--baseline", based.records()[0], code=0)


def test_a_suspect_that_no_shard_repeated_is_red(based):
    shards = [run(based, USUAL | {"5": "f"}, runs=1, shard=f"{n}/2").folder for n in (1, 2)]
    shown = based.run("merge", *shards, "--baseline", based.records()[0], code=1).stdout
    assert "Red: 1 eval never passed, in too few attempts to tell" in shown


def test_a_suspect_that_a_replay_cannot_repeat_is_red(based):
    once = run(based, USUAL | {"5": "f"}, runs=1)
    assert not run(based, USUAL, runs=1, replay=once.name, baseline=based.records()[0].name).passed


def test_on_a_dask_cluster(based):
    config = (
        "from niceeval import define_config\nconfig = define_config(executor={'use': 'dask', 'workers': 1})"
    )
    plan(based, USUAL | {"5": "f"}).write({"niceeval.config.py": config})
    assert "✗ q/0005 (10/10 before, 0/10 now)" in based.run("exp", "ci", "--baseline", "ci", code=1).stdout


def test_a_replay_is_gated_on_the_attempts_that_it_has(based):
    broken = run(based, USUAL | {"5": "f"}, runs=10)
    record = run(based, USUAL, replay=broken.name, baseline=based.records()[0].name)
    assert list(ruling(record)["red_evals"]) == ["q/0005"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param(None, "there is no record", id="missing"),
        pytest.param({"budget": 0.05}, "is incomplete", id="incomplete"),
        pytest.param({"shard": "1/2"}, "only one shard", id="a shard"),
        pytest.param({"runs": 2, "early_exit": True}, "early exit", id="early exit"),
        pytest.param({"experiment": "other"}, "is a run of other, and not of ci", id="another experiment"),
    ],
)
def test_a_bad_baseline_is_refused_before_anything_is_paid(project, options, message):
    plan(project, {}).write({**FILES, "experiments/other.py": FILES["experiments/ci.py"]})
    ref = niceeval.run_sync(**{"experiment": "ci", **options}, root=project.root).folder if options else "ci"
    with pytest.raises(UsageError, match=f"(?s){message}.*`niceeval exp ci --runs 10`"):
        run(project, {}, baseline=str(ref))
    assert len(project.records()) == bool(options)


def test_a_baseline_from_git(project):
    def git(*arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=project.root, env=project.env, check=True, capture_output=True
        )
        return done.stdout.decode().strip()

    plan(project.write(FILES), {})
    with pytest.raises(UsageError, match="needs git"):
        run(project, {}, baseline="git:main")
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "first")
    assert run(project, {"5": "f"}).info["git"]["dirty"]
    with pytest.raises(UsageError, match=r"no whole run of ci .* uncommitted changes"):
        run(project, {}, baseline="git:main")
    first = run(project, {})
    assert first.info["git"] == {"commit": git("rev-parse", "HEAD"), "branch": "main", "dirty": False}
    git("commit", "--allow-empty", "-m", "second")
    git("branch", "change")
    plan(project, {"5": "f"})
    git("commit", "-m", "main goes on, and breaks", "plan.json")
    run(project, {"5": "f"})
    git("switch", "change")

    record = run(project, {"5": "f"}, baseline="git:main")
    assert not record.passed and ruling(record)["details"]["gate"]["baseline"]["run"] == first.name
    assert "1 commit before the merge base" in ruling(record)["notes"][0]
    project.run("compare", "git:main", "ci", "--fail-on-regression", code=1)
    with pytest.raises(UsageError, match="fetch-depth"):
        run(project, {}, baseline="git:mian")


@pytest.mark.parametrize("seed", range(2))
def test_trials_of_a_noisy_agent_through_the_command_line(project, seed):
    rates = [0.99] * 60 + [0.85] * 25 + [0.5] * 10 + [0.05] * 5
    noisy = {"cases": list(map(str, range(100))), **{str(n): rate for n, rate in enumerate(rates)}}
    run(project.write(FILES), noisy | {"seed": seed}, runs=10)
    gate = ("exp", "ci", "--baseline", "ci")
    plan(project, noisy | {"seed": seed + 100}).run(*gate, code=0)
    assert "✗ q/0000 (" in plan(project, noisy | {"seed": seed + 200, "0": 0.0}).run(*gate, code=1).stdout


def test_an_eval_too_unreliable_to_show_a_break_is_named(project):
    project.write(FILES)
    plan(project, {"3": "ppf"}).run("exp", "ci", "--runs", "10", code=1)
    shown = plan(project, {"3": "f"}).run("exp", "ci", "--baseline", "ci", code=0).stdout
    assert "or a break in q/0003 (too few passes" in shown


@pytest.mark.parametrize("flags", [("--baseline", "ci"), ("--resume",)], ids=["baseline", "resume"])
def test_a_config_with_plugins_keeps_the_rules_and_is_run_once(project, flags):
    config = "import niceeval\nprint('configured')\nconfig = niceeval.define_config(plugins=[])"
    project.write({**FILES, "niceeval.config.py": config})
    plan(project, {"eval": {"xfail": "not yet"}, "*": "f"}).run("exp", "ci", code=0)
    outcome = project.run("exp", "ci", *flags, code=0)
    assert "Gate:     Green" in outcome.stdout
    assert (outcome.stdout + outcome.stderr).count("configured") == 1


@pytest.mark.parametrize(("letters", "red"), [("f", ["q/0005"]), ("fp", [])], ids=["broken", "flickering"])
def test_a_replay_of_a_gated_run_has_its_repeats_and_its_answer(based, letters, red):
    baseline = based.records()[0].name
    gated = run(based, USUAL | {"5": letters}, baseline=baseline)
    replayed = run(based, USUAL, replay=gated.name, baseline=baseline)
    assert attempts(replayed) == attempts(gated)
    assert (list(ruling(replayed)["red_evals"]), replayed.passed) == (red, not red)


@pytest.mark.parametrize(
    ("evals", "options", "is_green"),
    [(["q"], {}, False), ([], {"tag": "smoke"}, False), (["q/0000"], {}, True)],
    ids=["by id", "by tag", "not selected"],
)
def test_a_selection_does_not_hide_a_deleted_critical_eval(project, evals, options, is_green):
    marked = {"eval": {"critical": True, "tags": ["smoke"]}}
    run(project.write(FILES), marked)
    assert run(project, marked | {"cases": CASES[:-1]}, *evals, baseline="ci", **options).passed == is_green


def test_failed_stays_red_after_a_run_that_was_red_as_a_whole(based):
    assert not run(based, USUAL | {"cases": CASES[:5]}, baseline="ci").passed
    rerun = plan(based, {"cases": CASES[:5]}).run("exp", "ci", "--failed", code=1)
    assert "was red as a whole: too little could be compared" in rerun.stderr


def test_an_older_whole_run_does_not_complete_one_that_its_budget_stopped(project):
    run(project.write(FILES), {})
    run(project, {}, budget=0.02, max_concurrency=1)
    with pytest.raises(UsageError, match="is incomplete"):
        run(project, {}, failed=True)
