"""The real programs, in sandboxes with no network, against a scripted model on the host."""

import base64
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from docker_support import DEBIAN, docker_env
from harness import REPO, serve
from scripted_model import scripted_model

HERE = Path(__file__).parent
CACHE = REPO / ".cache" / "coding-agents"
KEY = "dummy-key-0123456789"
MODELS = {"claude-code": "claude-sonnet-4-6", "codex": "gpt-5.5", "bub": "openai/gpt-5.5"}
VERSIONS = {"claude-code": "2.1.358", "codex": "0.177.4", "bub": "0.5.1"}
each_agent = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def model(project):
    log = project.root / "requests.jsonl"
    log.touch()
    with scripted_model(log) as server:
        yield server


@pytest.fixture
def rigged(project, model):
    if not (CACHE / "ready").exists():
        pytest.skip("the agents' CLIs are missing; run .ci/coding-agents")
    shutil.copy(HERE / "project" / "rig.py", project.root)
    project.env |= {
        "CLI_CACHE": str(CACHE),
        "GUEST": str(HERE / "guest"),
        "ANTHROPIC_BASE_URL": model.url,
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "BUB_API_BASE": f"{model.url}/v1",
        "npm_config_registry": f"{model.url}/no-registry",
    }
    return project


def on_docker():
    """Without these variables, the sandbox is bubblewrap."""
    return {**docker_env(), "IMAGE": DEBIAN}


@pytest.fixture
def run(rigged, name):
    shutil.copytree(HERE / "project", rigged.root, dirs_exist_ok=True)
    rigged.env |= {"NAME": name, "FACTORY": name.replace("-", "_"), "MODEL": MODELS[name], "MODEL_KEY": KEY}
    return lambda *args, code, **env: rigged.run("exp", *args, code=code, env=env)


def outcomes(attempt):
    return [assertion["outcome"] for assertion in attempt["assertions"]]


@each_agent
def test_works_over_two_turns_with_skills_and_mcp_and_keeps_its_key(run, project, name):
    own = {"claude-code": ["delegates", "pieces"], "codex": ["unstreamed"], "bub": ["delegates"]}[name]
    own = [*own, "named_skill", "rights"]
    outcome = run("equipped", "all", *(f"own/{eval}" for eval in own), code=0, **on_docker())
    assert f"{2 + len(own)} passed" in outcome.stdout
    saved = project.saved_bytes()
    assert b"[REDACTED:NOTES_TOKEN]" in saved
    assert b"notes-credential" not in saved
    assert KEY.encode() not in saved
    assert {attempt["versions"][name] for attempt in project.attempts()} == {VERSIONS[name]}


CUT = ["mismatched", "unavailable", "unavailable"]
ERRORED = []
INCOMPLETE = ["matched", "matched", "unavailable"]
# The outcomes of succeeded, excludes and not_called_tool. Claude Code itself fails on a hosted call.
ENDINGS = {"cut": CUT, "filtered": CUT, "refused": CUT, "strange": ERRORED, "hosted": INCOMPLETE}


@each_agent
def test_an_answer_that_does_not_end_well_is_no_pass(run, project, name):
    run("found", "endings", code=1)
    attempts = project.by_eval()
    expected = {**ENDINGS, "hosted": ERRORED} if name == "claude-code" else ENDINGS
    assert {how: outcomes(attempts[f"endings/{how}"]) for how in expected} == expected
    assert attempts["endings/cut"]["usage"]["output_tokens"] > 0


@each_agent
def test_each_request_is_priced_by_itself(run, project, name):
    # Claude Code has no price for this model. Together the requests pass its long-context threshold.
    model = "openai/gpt-5.5" if name == "bub" else "gpt-5.5"
    run("found", "own/long_prompts", "--model", model, code=0)
    [attempt] = project.attempts()
    one_request = (150_100 * 5 + 40 * 0.5 + 10 * 30) / 1e6
    assert attempt["usage"]["input_tokens"] == 4 * 150_100
    assert attempt["usage"]["cost_usd"] == pytest.approx(4 * one_request)


@pytest.mark.parametrize("name", ["codex"])
def test_codex_is_priced_at_its_service_tier(run, project):
    run("flex", "own/long_prompts", code=0)
    one_request = (150_100 * 2.5 + 40 * 0.25 + 10 * 15) / 1e6
    assert project.attempts()[0]["usage"]["cost_usd"] == pytest.approx(4 * one_request)


@pytest.mark.parametrize("name", ["codex"])
def test_codex_with_provider_settings_of_its_own_goes_through_the_gateway(run, project):
    own_url = project.env.pop("OPENAI_BASE_URL")
    run("own_provider", "own/once", code=0, OWN_URL=own_url, OPENAI_BASE_URL=f"{own_url}/not-here")


@pytest.mark.parametrize("name", ["claude-code"])
def test_claude_code_keeps_its_guard_if_given_rules(run):
    run("guarded", "own/denied", code=0)


# Each request takes 150 tokens. With the models' prices, the third passes each cost.
COSTS = {"claude-code": 0.001, "codex": 0.002}


@pytest.mark.parametrize(
    ("name", "limit"),
    [*((name, limit) for name in COSTS for limit in ("requests", "tokens", "cost")), ("bub", "requests")],
)
def test_each_limit_stops_it_with_its_usage_exact_and_its_work_graded(run, project, model, name, limit):
    amount = {"requests": 3, "tokens": 400, "cost": COSTS.get(name)}[limit]
    run("limited", "own/endless", code=0, LIMITS=json.dumps({limit: amount}))
    usage = project.attempts()[0]["usage"]
    assert len(model.requests) == 3
    assert (usage["input_tokens"], usage["cache_read_tokens"], usage["output_tokens"]) == (300, 120, 30)


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_it_takes_a_tasks_mcp_servers_and_skills(run, project):
    project.write(
        {
            "niceeval.config.py": """
                import sys

                from niceeval import define_config
                from niceeval.plugin import hookimpl
                from niceeval.sandbox import Equipment, equip

                @hookimpl
                def niceeval_attempt(attempt):
                    notes = {"name": "notes", "transport": "stdio", "command": "python3"}
                    equip(attempt, Equipment([{**notes, "args": ["/guest/mcp_server.py"]}], "/skills"))

                config = define_config(plugins=[sys.modules[__name__]])
            """,
            "experiments/task.py": """
                from rig import chosen, sandbox

                from niceeval import define_experiment
                from niceeval.sandbox import UploadStep

                box = sandbox(setup=UploadStep("skills", "/skills"))
                experiment = define_experiment(agent=chosen(), sandbox=box)
            """,
        }
    )
    run("task", "own/of_the_task", code=0)


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_replay_regrades_its_work_with_no_key_and_no_request(run, model):
    run("found", "own/regraded", code=0)
    asked = len(model.requests)
    run("found", "own/regraded", "--replay", "latest", code=0, MODEL_KEY="")
    assert len(model.requests) == asked


@pytest.mark.parametrize("name", ["claude-code"])
def test_a_replay_does_without_what_claude_code_left_in_its_temporary_folder(run):
    run("found", "own/scratch_file", code=0)
    run("found", "own/scratch_file", "--replay", "latest", code=0)


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_conversation_goes_on_after_it_was_stopped(run):
    run("found", "own/resumed", code=0)


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_without_the_gateway_usage_is_what_the_cli_states(run, project):
    run("direct", "own/long_prompts", "--model", "gpt-5.5", code=0)
    one_request = (150_100 * 5 + 40 * 0.5 + 10 * 30) / 1e6
    assert project.attempts()[0]["usage"]["cost_usd"] == pytest.approx(4 * one_request)


@pytest.mark.parametrize("name", ["claude-code"])
def test_a_command_is_seen_under_its_raw_and_its_canonical_name(run, project):
    run("found", "own/names", code=1)
    assert outcomes(*project.attempts()) == ["mismatched", "mismatched"]


@pytest.mark.parametrize("name", ["codex"])
def test_codex_subagents_withdraw_the_promise_and_are_metered(run, project, model):
    run("found", "own/spawns", code=1)
    [attempt] = project.attempts()
    assert outcomes(attempt)[:2] == ["matched", "unavailable"]
    assert attempt["usage"]["output_tokens"] == 10 * len(model.requests)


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
    run("installed", "own/once", code=0, **on_docker())


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_an_image_with_no_npm_and_no_network_gets_it_from_this_machine(run, name):
    [tarball] = CACHE.glob(f"tarballs/*{name}*linux*.tgz")
    archive = tarball.read_bytes()
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(archive).digest()).decode()}"

    def registry(request):
        published = {"dist": {"tarball": f"{server.url}/tarball", "integrity": integrity}}
        version = tarball.stem[tarball.stem.index(VERSIONS[name]) :]
        return archive if request.path == "/tarball" else {"versions": {version: published}}

    with serve(registry) as server:
        run("bare", "own/once", code=0, npm_config_registry=server.url, **on_docker())
    assert server.requests[0].path.startswith(("/@openai%2fcodex", "/@anthropic-ai%2fclaude-code-linux-"))


@pytest.mark.parametrize(("name", "remedy"), [("codex", "could not fetch"), ("bub", "has no Python 3.12")])
def test_an_image_that_cannot_install_it_gets_one_message(run, remedy):
    with serve(lambda request: (404, {}, {})) as registry:
        outcome = run("bare", "all", code=1, npm_config_registry=registry.url, **on_docker())
    assert outcome.output.count(remedy) == 1


def test_the_example_compares_two_agents(rigged):
    rigged.copy_example("coding-agents").write(
        {
            "experiments/offline.py": """
                from experiments.agents import experiment as real
                from rig import sandbox

                experiment = real.model_copy(update={"sandbox": sandbox()})
            """
        }
    )
    rigged.run("exp", "offline", "--runs", 1, env={"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}, code=0)
    arms = {arm["id"]: arm["attempts"]["passed"] for arm in rigged.summary()["experiments"]}
    assert arms == {"offline:claude-code": 2, "offline:codex": 2}
    assert '"pairs": 2' in rigged.run("compare", *arms, "--json", code=0).stdout


@pytest.mark.parametrize("cheat", ["raise SystemExit", "import os; os._exit(0)"])
def test_the_example_fails_code_that_only_exits(project, cheat):
    project.copy_example("coding-agents").write(
        {
            "experiments/cheat.py": f"""
                from niceeval import define_experiment
                from niceeval.adapter import define_sandbox_agent

                @define_sandbox_agent(name="cheat", tool_observability=True)
                async def agent(input, ctx):
                    await ctx.sandbox.write_files({{"slug.py": {cheat!r}}})
                    return "Done."

                experiment = define_experiment(agent=agent, sandbox="bubblewrap")
            """
        }
    )
    project.run("exp", "cheat", "slugify", code=1)
    assert project.attempts()[0]["verdict"] == "failed"
