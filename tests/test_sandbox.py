"""Sandboxes through the command line, on the local backend."""

import signal
from pathlib import Path

import psutil
import pytest

from harness import Project, serve, wait_until
from judge_support import verdict
from sandbox_support import DAEMONS, eval_file, sandboxed

KEY = "sk-live-0123456789-abcdefghij"
M, X, U = "matched", "mismatched", "unavailable"
# Each eval's body, and the outcomes of its assertions.
OUTCOMES = {
    "kinds_of_change": (
        """
        await box.write_files({"edit": "keep TODO\\n", "gone": "TODO", "same": "x", "mode": "x"})
        await t.send("echo more >>edit; rm gone; echo x >new; touch same; chmod +x mode")
        t.changed_paths(["edit", "./gone", f"{box.workdir}/new", "mode"])
        t.file_changed("edit", includes("keep")); t.file_deleted("gone"); t.not_in_diff("TODO")
        t.file_changed("same"); t.file_changed("gone"); t.file_deleted("edit"); t.no_changes()
        t.changed_paths(["edit"]); t.file_changed("new", "y"); t.not_in_diff(re.compile("^more$"))
        t.not_in_diff(r"mo\\w+"); t.not_in_diff("[more]"); t.not_in_diff("more(")
        """,
        [M] * 4 + [X] * 8 + [M, M],
    ),
    "the_evals_own_changes_are_not_the_agents": (
        """
        await t.send("echo one >a")
        await box.run_shell("echo EVAL >>a; echo EVAL >b")
        await t.send("echo two >>a")
        t.changed_paths(["a"]); t.not_in_diff("EVAL"); t.not_in_diff("one"); t.not_in_diff("two")
        """,
        [M, M, X, X],
    ),
    "an_undone_change_is_none": (
        """
        await box.write_files({"a": "old"})
        await t.send("printf new >a; touch b")
        t.no_changes()
        await t.send("printf old >a; rm b")
        t.no_changes()
        """,
        [X, M],
    ),
    "an_edit_that_keeps_size_and_time": (
        """
        await box.run_shell("printf aaa >a; touch -t 200001010000 a")
        await t.send("printf bbb >a; touch -t 200001010000 a")
        t.file_changed("a", equals("bbb"))
        """,
        [M],
    ),
    "gitignore_has_no_say": (
        """
        await t.send("echo '*' >.gitignore; mkdir node_modules; touch hidden node_modules/x x.log keep.log")
        t.changed_paths([".gitignore", "hidden"]); t.file_changed("node_modules/x"); t.file_changed("../x")
        """,
        [M, U, U],
    ),
    "an_install_is_not_work": ("await t.send('install'); t.changed_paths(['work'])", [M]),
    "large_binary_and_special_files": (
        """
        await box.write_files({"big": b"x" * 5_000_000, "idle": b"x" * 5_000_000})
        await t.send("echo y >>big; touch idle; printf 'a\\\\0hidden' >bin; ln bin hard; ln -s / l; mkfifo f")
        t.changed_paths(["big", "bin", "hard", "l", "f"]); t.file_changed("hard", "hidden")
        t.not_in_diff("hidden"); t.not_in_diff("absent"); t.file_changed("big", "y")
        """,
        [M, M, X, U, U],
    ),
    "a_busy_background_process": (
        """
        await box.run_shell("while :; do echo x >>busy; : >a$((i += 1)); rm -f a$((i - 20)); done &")
        for n in range(5):
            await t.send(f"echo {n} >mine")
        t.file_changed("mine", "4")
        """,
        [M],
    ),
    "the_workspace_is_deleted": (
        """
        await box.write_files({"a": ""})
        await t.send('rm -r "$PWD"')
        t.file_deleted("a")
        """,
        [M],
    ),
    "no_evidence_before_or_during_a_send": (
        """
        t.no_changes()
        await t.send("true")
        sending = asyncio.ensure_future(t.send("touch ~/began; until [ -e ~/go ]; do sleep 0.02; done"))
        while not await box.exists("~/began"): pass
        t.no_changes(); t.not_in_diff("x")
        await box.write_files({"~/go": ""})
        await sending
        t.no_changes()
        """,
        [U, U, U, M],
    ),
    "results_json": (
        """
        path = "__niceeval__/results.json"
        t.check(await box.exists(path), equals(False))
        await t.send("echo mine >~/results.json; ln -s ~ __niceeval__; exit 3")
        seen = json.loads(await box.read_text(path))["o11y"]
        t.check(seen, json_match({"shellCommands": [{"exitCode": 3}], "complete": True}))
        t.check(await box.read_text("~/results.json"), equals("mine\\n"))
        await t.send(f"ls -A; mkdir -p {path}")
        t.check(t.reply, equals("")); t.check(await box.read_text(path), includes('"totalTurns": 2'))
        t.no_changes()
        """,
        [M] * 6,
    ),
    "cut_output_proves_no_absence": (
        """
        cut = await box.run_shell("printf head; head -c 993 /dev/zero; printf tail")
        t.check(cut.stdout_kept, includes("tail")); t.check(cut.stdout_kept, excludes("absent"))
        t.check(cut, command_succeeded())
        t.check(cut.tail(), includes("tail")); t.check(cut.tail(), excludes("absent"))
        t.check((await box.run_shell("echo whole")).tail(), excludes("absent"))
        """,
        [M, U, M, M, U, M],
    ),
    "a_diff_with_a_gap_proves_no_absence": (
        """
        t.check(str(box.diff), excludes("BAD"))
        await t.send("echo seen >text")
        t.check(str(box.diff), excludes("BAD"))
        for script in (r"printf 'BAD\\0' >f", "yes BAD | head -c 5000000 >f"):
            await t.send(script)
            t.check(str(box.diff), excludes("BAD")); t.check(str(box.diff), excludes("seen"))
        """,
        [U, M, U, X, U, X],
    ),
    "crlf_ends_a_line": (
        r"""
        await t.send(r"printf 'BAD\r\nnext\r\n' >f")
        t.not_in_diff(re.compile("^BAD$")); t.not_in_diff("BAD\nnext"); t.not_in_diff("\r")
        t.not_in_diff(re.compile("^BA$"))
        """,
        [X, X, X, M],
    ),
    "a_timeout_kills_its_own_daemon_alone": (DAEMONS, [M]),
    "an_endless_loop_fails": ("t.check(await box.run_shell('yes', timeout=0.2), command_succeeded())", [X]),
    "secrets": (
        """
        key = os.environ["MY_API_KEY"]
        t.check((await box.run_command("env")).stdout_kept, excludes("MY_API_KEY"))
        for padding in (485, 0):
            script = f'head -c {padding} /dev/zero; yes "$0" | head -n 20000; head -c {padding} /dev/zero'
            result = await box.run_command("sh", ["-c", script, key])
            t.check(result, command_succeeded()); t.check(result.stdout_kept, includes("REDACTED"))
        await box.run_shell('echo "$P" >~/p', secrets={"P": "given-to-one-command"})
        await t.send(f"cat ~/p; echo {key} >leak")
        t.file_changed("leak", key)
        """,
        [M] * 6,
    ),
}
ERRORS = {
    "reading_cut_output": ("(await box.run_shell('head -c 1001 /dev/zero')).stdout", "stdout_kept"),
    "result_as_truth": ("assert await box.run_shell('false')", "command_succeeded()"),
    "args_as_text": ("await box.run_command('ls', '-l')", "run_shell"),
    "unknown_option": ("await box.run_shell('ls', timout=1)", "Did you mean 'timeout'"),
    "bad_variable": ("await box.run_shell('ls', env={'A;B': ''})", "cannot name an environment variable"),
    "missing_file": ("await box.read_text('nothing.txt')", "nothing.txt"),
    "missing_folder": ("await box.upload_directory('nowhere')", "nowhere"),
    "one_path": ("t.changed_paths('a')", "takes a list"),
    "callback": ("await box.run_shell('echo 1; sleep 99', on_line=lambda line: 1 / 0)", "ZeroDivisionError"),
}


def leftovers(project):
    return list(Path(project.env["TMPDIR"]).iterdir())


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sandbox") / "project")
    sandbox = "local_sandbox(max_output=1000, diff_ignore=[*DEFAULT_DIFF_IGNORE, '/*.log'])"
    bodies = {name: body for name, (body, _) in {**OUTCOMES, **ERRORS}.items()}
    sandboxed(project, sandbox, **bodies)
    project.write({"evals/late.eval.py": eval_file("await t.send('echo x >sofar; sleep 99')", "timeout=3")})
    project.run("exp", "e", env={"MY_API_KEY": KEY}, code=1)
    return project, project.by_eval()


@pytest.mark.parametrize("name", OUTCOMES)
def test_outcomes(run, name):
    attempt = run[1][name]
    assert [a["outcome"] for a in attempt["assertions"]] == OUTCOMES[name][1], attempt["error"]


@pytest.mark.parametrize("name", ERRORS)
def test_a_mistake_is_explained(run, name):
    attempt = run[1][name]
    assert attempt["verdict"] == "errored"
    assert ERRORS[name][1] in attempt["error"]


def test_a_judge_is_not_shown_a_diff_or_output_with_a_gap(project):
    body = """
        from niceeval import define_judge
        fine = define_judge("Fine?")
        t.judge(box.diff, fine)
        await t.send("echo x >text")
        t.judge(box.diff, fine); t.judge(await box.run_shell("echo whole"), fine)
        await t.send("head -c 1 /dev/zero >binary")
        cut = await box.run_shell("yes | head -c 2000 >&2")
        for material in (box.diff, str(box.diff), [box.diff["binary"]], cut, {"log": cut.tail()}):
            t.judge(material, fine)
    """
    with serve(lambda request: verdict(request, 1)) as server:
        judge = {"model": "openai/m", "base_url": server.url}
        sandboxed(project, f"local_sandbox(max_output=1000), judge={judge}", gaps=body).run("exp", "e")
    [attempt] = project.attempts()
    assert [a["outcome"] for a in attempt["assertions"]] == [U, "measured", "measured", *[U] * 5]
    assert len(server.requests) == 2


def test_a_timeout_keeps_the_events_commands_and_diff_so_far(run):
    attempt = run[1]["late"]
    assert [error["kind"] for error in attempt["errors"]] == ["timeout"]
    assert "action.called" in [event["type"] for event in attempt["events"]]
    assert [(c["by"], c["exit_code"]) for c in attempt["sandbox"]["commands"]] == [("agent", None)]
    patch = "--- /dev/null\n+++ b/sofar\n@@ -0,0 +1,1 @@\n+x\n"
    assert attempt["sandbox"]["diff"] == [{"path": "sofar", "change": "added", "patch": patch}]


def test_no_piece_of_a_secret_is_saved(run):
    saved = str(run[1]["secrets"])
    assert "[REDACTED:P]" in saved
    assert [KEY[at : at + 8] for at in range(len(KEY) - 7) if KEY[at : at + 8] in saved] == []
    assert KEY.encode() not in run[0].saved_bytes()


def test_nothing_is_left(run):
    assert leftovers(run[0]) == []


def test_setup_runs_once_and_follows_each_copy(project):
    counter = project.root / "count"
    steps = f"""[
        "echo shell >order; ln -s $PWD/order link; echo ran >>{counter}",
        'mkdir ~/bin; printf "#!/bin/sh\\\\necho $PWD" >~/bin/where; chmod +x ~/bin/where',
        UploadStep("data", "~/data"),
        FunctionStep(lambda box: box.run_shell("echo function >>order"), key="1"),
    ]"""
    sandbox = f"local_sandbox(env={{'GREETING': 'hi'}}, setup={steps}), runs=2, model=['a', 'b']"
    body = """
        result = await box.run_shell("cat order ~/data/a; ~/bin/where; echo $GREETING; echo x >>link")
        t.check(result.stdout, equals(f"shell\\nfunction\\nA{box.workdir}\\nhi\\n"))
        t.check(await box.read_text("order"), includes("x"))
    """
    sandboxed(project, sandbox, a=body).write({"data/a": "A"})
    project.run("exp", "e", code=0)
    assert len(project.attempts()) == 4
    assert counter.read_text() == "ran\n"
    assert leftovers(project) == []


@pytest.mark.parametrize(
    ("sandbox", "message"),
    [
        ("local_sandbox(setup=['true', 'echo no disk >&2; false; true'])", "no disk"),
        ("local_sandbox(setup=UploadStep('nowhere', 'x'))", "does not exist"),
        (
            "local_sandbox(setup=ShellStep('echo $T >~/.netrc', secrets={'T': 'hunter2hunter2'}))",
            "left the secret [REDACTED:T] in",
        ),
        ("local_sandbox(setup=[print])", "FunctionStep"),
        ("local_sandbox(user='root')", "takes no user="),
        ("{'use': 'local', 'diff_ignor': []}", "Did you mean 'diff_ignore'"),
        ("local_sandbox", "Call it"),
    ],
)
def test_a_bad_sandbox_stops_the_run_before_any_send(project, sandbox, message):
    sent = project.root / "sent"
    outcome = sandboxed(project, sandbox, a=f"await t.send('touch {sent}')").run("exp", "e")
    assert outcome.code in (1, 2)
    assert message in outcome.output and "Traceback" not in outcome.output
    assert not sent.exists() and leftovers(project) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_runner_leaves_no_folder_or_process(project, ending):
    pids = project.root / "pids"
    sandboxed(project, a=f"await t.send('(sleep 99 & echo $! $$ >{pids}); sleep 99')")
    with project.start("exp", "e") as runner:
        started = wait_until(lambda: pids.exists() and pids.read_text().split())
        runner.send_signal(ending)
        runner.communicate(timeout=60)
    wait_until(lambda: not leftovers(project) and all(ended(int(pid)) for pid in started))


def test_keep_sandbox_keeps_only_failures_until_clean(project):
    sandboxed(
        project, bad="await t.send('touch a'); t.no_changes()", good="await t.send(':'); t.no_changes()"
    )
    printed = project.run("exp", "e", "--keep-sandbox", code=1).stdout
    [kept] = leftovers(project)
    assert f"cd {kept}/workspace" in printed and (kept / "workspace" / "a").exists()
    assert "local: 1 removed" in project.run("clean", "local", code=0).stdout
    assert leftovers(project) == []


def test_a_plain_agents_sandbox_starts_at_first_use(project):
    body = """
        await t.send("hi")
        t.check(await box.read_text("__niceeval__/results.json"), includes('"shellCommands": null'))
    """
    sandboxed(project, used=body, unused="await t.send('hi'); t.no_changes()").write(
        {"adapters/sh.py": "import niceeval.adapter as a\nsh = a.define_agent(lambda i, c: 'ok', name='sh')"}
    )
    project.run("exp", "e", code=0)
    assert {name: "sandbox" in a for name, a in project.by_eval().items()} == {"used": True, "unused": False}


def test_the_coding_example(project):
    project.copy_example("coding").run("exp", "local", code=0)
    printed = project.run("exp", "careless", code=1).stdout
    assert "command_succeeded" in printed and "FAILED (failures=2)" in printed
