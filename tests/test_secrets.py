"""Secrets reach no record, report or console."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import serve
from niceeval._model.codec import encode
from niceeval._model.redaction import Redactor, environment_secrets
from small import agent, config, eval_file, experiment, write_basic

ENVIRONMENT = {"MY_API_KEY": 'zq1-env/"é-value', "NAMED": "zq2", "MAX_TOKENS": "100100100", "API_KEY": "test"}
ENVIRONMENT["MY_API_KEY"] += "\\'"
ENVIRONMENT["PEM_KEY"] = "\n".join(f"zq-line-{n}" * 3 for n in range(3))
BOT = """
    if input.text == "invalid":
        __import__("pydantic").TypeAdapter(int).validate_python(os.environ["PEM_KEY"])
    if input.text == "raise":
        raise RuntimeError(f"bad key {os.environ['MY_API_KEY']!r} at https://user:zq3pw@host/?api_key=zq4")
    sys.stdout.buffer.write(os.environ["PEM_KEY"].split()[1].encode())
    token = "zq5" + "-made-at-run-time"
    echoed = (await ctx.http.post(os.environ["URL"], headers={"Authorization": f"Bearer {token}"})).json()
    print(os.environ["NAMED"], os.environ["FILE_TOKEN"], os.environ["LATE_SECRET"])
    call = {"argv": ["curl", "-H", "Authorization: Basic zq7", os.environ["MY_API_KEY"]], "Cookie": "a=zq8"}
    return TurnResult(
        [{"type": "action.called", "call_id": "1", "name": "Bash", "input": call},
         {"type": "message", "text": "." * 295 + os.environ["MY_API_KEY"] + " test 100100100"}],
        data={"echoed": echoed, "raw": os.environ["MY_API_KEY"].encode() + b"\\xff"},
    )
"""
CHECKS = """
    turn = await t.send(case)
    t.check(t.reply, includes(os.environ["MY_API_KEY"])).label(os.environ["NAMED"])
    t.check(t.reply, equals("other"))
    t.check(turn.data, equals(None))
    t.not_called_tool("Bash")
"""


@pytest.mark.parametrize("store", ["sqlite", "files"])
def test_no_secret_is_saved_or_printed(project, store):
    def answer(request):
        return (
            200,
            {"set-cookie": "sid=zq6-cookie-value"},
            [request.headers["authorization"][7:], "zq6-cookie-value"],
        )

    setup = "lambda: os.environ.update(LATE_SECRET='zq9' * 3) or print(os.environ['MY_API_KEY'])"
    x = experiment(f"setup={setup}, flags={{'key': os.environ['MY_API_KEY']}}")
    write_basic(
        project,
        agent(BOT),
        x,
        a=eval_file(CHECKS, "cases=['talk', 'raise', 'invalid', os.environ['NAMED']], key=str"),
    )
    project.write(
        {
            ".env": "FILE_TOKEN=zq0-from-dotenv",
            "niceeval.config.py": config(f"secrets=['NAMED'], store={store!r}"),
        }
    )
    with serve(answer) as server:
        shown = project.run(
            "exp", "x", "--junit", ".niceeval/j.xml", env={**ENVIRONMENT, "URL": server.url}, code=1
        )
    assert "zq" not in shown.output + project.run("show", "a", code=0).stdout
    assert b"zq" not in project.saved_bytes()
    talk = project.by_eval()["a/talk"]
    assert talk["assertions"][0]["outcome"] == "matched"
    assert talk["events"][1]["text"].endswith("[REDACTED:MY_API_KEY] test 100100100")


def test_a_secret_that_spells_a_verdict_does_not_damage_the_record(project):
    write_basic(project).write({"niceeval.config.py": config("secrets=['A', 'B', 'C', 'D']")})
    project.run("exp", "x", env={"A": "passed", "B": "matched", "C": "a", "D": "e"}, code=0)
    assert "passed" in project.run("show", "a", code=0).stdout


def test_a_config_error_hides_the_projects_secrets(project):
    write_basic(project, x="import os\nraise ValueError(os.environ['NAMED'] + os.environ['A_TOKEN'])")
    project.write(
        {"niceeval.config.py": config("secrets=['NAMED']"), ".env": "A_TOKEN=zq-0123456789\nNAMED=zq"}
    )
    assert "zq" not in project.run("exp", "x", code=2).stderr


def test_which_variables_are_secret():
    names = "OPENAI_API_KEY gh_token DB_PASSWORD SECRET MAX_TOKENS MONKEY KEYBOARD PWD".split()
    found = environment_secrets({name: f"value-of-{name}" for name in names})
    assert list(found.values()) == names[:4]


@pytest.mark.parametrize(
    "text",
    [
        "https://user:S3@host",
        "postgres://:p@ss:S3@host/db",
        "https://host/v1?x=1&key=S3&y=2",
        "https://host/?access_token=S3",
        "https://host/?X-Amz-Signature=S3",
        "Authorization: Bearer S3",
        '{"authorization": "Basic S3"}',
        "[(b'authorization', b'Bearer S3')]",
        "x-api-key: S3S3S3S3",
        "Cookie: a=1; b=S3",
        "set-cookie: sid=S3; Path=/",
    ],
)
def test_credentials_are_known_by_their_shape(text):
    redactor = Redactor({})
    assert redactor.suspects(encode(text))
    assert "S3" not in redactor.text(text) and "[REDACTED:" in redactor.text(text)


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: pending",
        "a cookie: chocolate",
        "https://host:8080/a@b?monkey=1",
        "the bearer of bad news",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor({}).text(text) == text


printable = st.characters(codec="utf-8", exclude_characters="[]")


@given(
    st.text(printable, min_size=8).filter(lambda s: len(s.strip()) >= 8),
    st.text(printable),
    st.text(printable),
)
def test_a_known_secret_is_found_in_any_surroundings(secret, before, after):
    redactor = Redactor({secret: "K"})
    data = {"k": [before + secret + after]}
    assert redactor.suspects(encode(data))
    redacted = redactor.data(data)
    assert secret not in redacted["k"][0]
    assert redactor.data(redacted) == redacted
