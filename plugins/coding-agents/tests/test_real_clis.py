"""The real programs, in containers with no network, against the scripted model in guest/."""

import shutil
from pathlib import Path

import pytest

from docker_support import DEBIAN, docker_env
from harness import REPO

HERE = Path(__file__).parent
CACHE = REPO / ".cache" / "coding-agents"
KEY = "dummy-key-0123456789"
MODELS = {"claude-code": "claude-sonnet-4-6", "codex": "gpt-5.5", "bub": "openai/gpt-5.5"}
each_agent = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def rigged(project):
    if not (CACHE / "ready").exists():
        pytest.skip("the agents' CLIs are missing; run .ci/coding-agents")
    shutil.copy(HERE / "project" / "rig.py", project.root)
    project.env |= {
        **docker_env(),
        "IMAGE": DEBIAN,
        "CLI_CACHE": str(CACHE),
        "GUEST": str(HERE / "guest"),
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:8400",
        "OPENAI_BASE_URL": "http://127.0.0.1:8400/v1",
        "BUB_API_BASE": "http://127.0.0.1:8400/v1",
    }
    return project


@pytest.fixture
def run(rigged, name):
    shutil.copytree(HERE / "project", rigged.root, dirs_exist_ok=True)
    rigged.env |= {"NAME": name, "FACTORY": name.replace("-", "_"), "MODEL": MODELS[name], "MODEL_KEY": KEY}
    return lambda *args, code, **env: rigged.run("exp", *args, code=code, env=env)


def outcomes(attempt):
    return [assertion["outcome"] for assertion in attempt["assertions"]]


@each_agent
def test_works_over_two_turns_with_skills_and_mcp_and_keeps_its_key(run, project, name):
    own = {"claude-code": ["delegates", "denied"], "codex": ["unstreamed"], "bub": ["delegates"]}[name]
    outcome = run("equipped", "all", *(f"own/{eval}" for eval in own), code=0)
    assert f"{2 + len(own)} passed" in outcome.stdout
    saved = project.saved_bytes()
    assert b"[REDACTED:NOTES_TOKEN]" in saved
    assert b"notes-credential" not in saved
    assert KEY.encode() not in saved


@pytest.mark.parametrize("name", ["claude-code"])
def test_a_command_is_seen_under_its_raw_and_its_canonical_name(run, project):
    run("found", "own/names", code=1)
    assert outcomes(*project.attempts()) == ["mismatched", "mismatched"]


@pytest.mark.parametrize("name", ["codex"])
def test_codex_subagents_withdraw_the_promise_and_the_usage(run, project):
    run("found", "own/spawns", code=1)
    assert outcomes(*project.attempts()) == ["matched", "unavailable", "unavailable"]


@pytest.mark.parametrize("name", ["codex"])
def test_codex_calls_made_from_code_are_seen(run):
    run("found", "own/code_mode", "--model", "gpt-6.3-astra", code=0)


@each_agent
@pytest.mark.parametrize("eval", ["bad_key", "no_credit"])
def test_a_refusal_halts_the_arm_with_one_message(run, project, eval):
    remedy = {"bad_key": "Put a valid key in MODEL_KEY", "no_credit": "Add credit"}[eval]
    outcome = run("found", f"own/{eval}", "--runs", 3, "--max-concurrency", 1, code=1)
    assert outcome.output.count(remedy) == 1, outcome.output
    attempts = project.attempts()
    assert [attempt["verdict"] for attempt in attempts] == ["errored"] * 3
    assert [outcomes(attempt) for attempt in attempts] == [[]] * 3
    assert (project.root / "started").read_text() == "0"


@each_agent
def test_an_mcp_server_that_does_not_start_is_an_error(run):
    outcome = run("equipped", "all/basics", code=1, MCP_COMMAND="no-such-program")
    assert "the MCP server 'notes' did not connect" in outcome.output


@each_agent
def test_is_installed_into_the_snapshot_and_not_into_the_diff(run):
    # The registry runs only during setup, so an attempt could not install from it.
    run("installed", "own/once", code=0)


@pytest.mark.parametrize(("name", "remedy"), [("codex", "has no npm"), ("bub", "has no Python 3.12")])
def test_an_image_that_cannot_install_it_gets_one_message(run, remedy):
    assert run("bare", "all", code=1).output.count(remedy) == 1


def test_the_example_compares_two_agents(rigged):
    rigged.copy_example("coding-agents").write(
        {
            "experiments/offline.py": """
                from experiments.agents import experiment as real
                from rig import container, scripted

                offline = {"agent": [scripted(agent) for agent in real.agent], "sandbox": container()}
                experiment = real.model_copy(update=offline)
            """
        }
    )
    rigged.run("exp", "offline", "--runs", 1, env={"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}, code=0)
    arms = {arm["id"]: arm["attempts"]["passed"] for arm in rigged.summary()["experiments"]}
    assert arms == {"offline:claude-code": 2, "offline:codex": 2}
    assert '"pairs": 2' in rigged.run("compare", *arms, "--json", code=0).stdout
