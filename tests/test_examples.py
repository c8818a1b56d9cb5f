"""The quickstart, and tau-bench's published figures."""

from collections import Counter

import pytest


def test_quickstart(project):
    assert "4 passed, 0 failed" in project.copy_example("quickstart").run("exp", "local", code=0).stdout


def test_tau_bench_gives_the_published_figures_and_replays_for_free(project, public_data):
    project.copy_example("tau-bench").env["TAU_TRAJECTORIES"] = str(
        public_data / "tau-airline-gpt-4o.json.gz"
    )
    project.run("exp", "replay", code=1)
    (arm,) = project.summary()["experiments"]
    assert arm["attempts"] == {"passed": 84, "failed": 116, "errored": 0, "skipped": 0}
    assert list(arm["pass_hat_k"].values()) == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert list(arm["pass_at_k"].values()) == pytest.approx([0.42, 0.5667, 0.66, 0.72], abs=5e-5)
    assert arm["stderr"] == pytest.approx(0.0522, abs=5e-5)
    ids = [[e["call_id"] for e in a["events"] if e["type"] == "action.called"] for a in project.attempts()]
    assert (sum(map(len, ids)), sum(len(set(trial)) < len(trial) for trial in ids)) == (1164, 49)

    with (project.root / "evals/airline.eval.py").open("a") as file:
        file.write("    t.called_tool('transfer_to_human_agents', status='completed')\n")
    adapter = project.root / "adapters/recorded.py"
    adapter.write_text(
        adapter.read_text().replace("    trial = ", "    raise RuntimeError('called')\n    trial = ")
    )
    project.run("exp", "replay", "--replay", project.records()[0].name, code=1)
    assert Counter(a["assertions"][2]["outcome"] for a in project.attempts()) == {
        "matched": 48,
        "mismatched": 152,
    }
