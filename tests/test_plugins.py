"""Entry points, composition, and built-ins being plugins like any other."""

import pytest

from small import config, eval_file, experiment, write_basic

HOOK = """
from niceeval.plugin import hookimpl
@hookimpl
def {hook}():
    return {factories}
"""
SHOUTS = "{'shouts': lambda: __import__('niceeval.expect').expect.satisfies('shouts', str.isupper)}"


def install(project, **modules):
    """Lays out real distributions with entry points, on the path of the next runs."""
    for name, source in modules.items():
        project.write(
            {
                f"site-packages/{name}.py": source,
                f"site-packages/{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n",
                f"site-packages/{name}-1.dist-info/entry_points.txt": f"[niceeval]\n{name} = {name}\n",
            }
        )
    project.env["PYTHONPATH"] = str(project.root / "site-packages")


@pytest.mark.parametrize(
    ("plugin", "x", "body", "status"),
    [
        ("agents", "agent={'use': 'http', 'url': 'http://127.0.0.1:9'}", "assert 1", 2),
        ("sandboxes", "sandbox='local'", "assert 1", 2),
        ("sandboxes", "", "from niceeval.sandbox import local_sandbox", 1),
        ("reporters", "", "assert 1", 2),
        ("stores", "", "assert 1", 2),
        ("executors", "", "assert 1", 2),
        ("matchers", "", "from niceeval.expect import equals", 1),
        (
            "judges",
            "judge={'model': 'openai/m', 'base_url': 'http://127.0.0.1:9'}",
            "t.judge('x', niceeval.define_judge(rubric='r')).gate(0)",
            1,
        ),
    ],
)
def test_disabling_a_built_in_removes_its_feature(project, plugin, x, body, status):
    project.write(
        {
            "niceeval.config.py": f"from niceeval import *\nc = define_config(disabled_plugins=[{plugin!r}])",
            "adapters/bot.py": "from niceeval import adapter\na = adapter.define_agent(max, name='bot')",
            "experiments/x.py": experiment(x).replace("from niceeval.expect import *", ""),
            "evals/a.eval.py": f"import niceeval\n@niceeval.define_eval\nasync def test(t):\n    {body}",
        }
    )
    assert f"Remove {plugin!r} from disabled_plugins" in project.run("exp", "x", code=status).output


def test_a_broken_plugin_matters_only_when_it_is_wanted(project):
    install(
        project,
        a_broken="import missing_sdk",
        b_misspelt=HOOK.format(hook="niceeval_matcher", factories="{}"),
        c_raises=HOOK.format(hook="niceeval_matchers", factories="1 / 0"),
        d_good=HOOK.format(hook="niceeval_matchers", factories=SHOUTS),
    )
    write_basic(project, a=eval_file("from niceeval.expect import shouts\nt.check('HI', shouts())"))
    project.run("exp", "x", code=0)
    listed = project.run("plugins", code=1).stdout
    for part in ("missing_sdk", "niceeval_matcher'", "ZeroDivisionError", "shouts"):
        assert part in listed
    assert "missing_sdk" in project.run("exp", "x", "--agent", "theirs", code=2).stderr


def test_a_duplicate_name_names_both_plugins(project):
    install(project, rival=HOOK.format(hook="niceeval_stores", factories="{'sqlite': dict}"))
    assert "'rival' and 'stores'" in write_basic(project).run("exp", "x", code=2).stderr
    project.write({"niceeval.config.py": config("disabled_plugins=['rival']")}).run("exp", "x", code=0)


def test_a_project_registers_its_own_hooks_and_options_are_validated(project):
    mine = """
        from niceeval.plugin import hookimpl
        def parrot(times: int = 1):
            return define_agent(lambda input, ctx: input.text * times, name="parrot")
        class Mine:
            @hookimpl
            def niceeval_agents(self):
                return {"parrot": parrot}
    """
    write_basic(project, a=eval_file("await t.send('a')\nt.check(t.reply, equals('aa'))"))
    project.write(
        {
            "niceeval.config.py": config(
                "plugins=[Mine()], agents={'twice': {'use': 'parrot', 'times': '2'}}", mine
            ),
            "experiments/typo.py": experiment("agent={'use': 'parrot', 'time': 2}"),
        }
    )
    project.run("exp", "x", "--agent", "twice", code=0)
    project.run("exp", "x", "--agent", "parrot", code=1)
    assert "Did you mean 'times'" in project.run("exp", "typo", code=2).stderr
