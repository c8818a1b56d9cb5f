import pytest
from niceeval_example.agent import calculator
from niceeval_example.judge import Gateway
from niceeval_example.reporter import Tap
from niceeval_example.sandbox import FolderSandbox
from niceeval_example.store import LinesStore

from niceeval import testing


class TestAgent(testing.AgentConformance):
    prompt = "1 and 2"
    tool = "add"

    @pytest.fixture
    def agent(self):
        return calculator()


class TestSandbox(testing.SandboxConformance):
    silence = 0.5

    @pytest.fixture(scope="class")
    @classmethod
    def backend(cls):
        return FolderSandbox()


class TestJudge(testing.JudgeConformance):
    provider = Gateway()

    def answer(self, reply):
        usage = reply.usage
        return {
            "text": reply.text,
            "ending": reply.ending,
            "read": usage.input_tokens,
            "written": usage.output_tokens,
        }


class TestReporter(testing.ReporterConformance):
    @pytest.fixture
    def reporter(self, tmp_path):
        return Tap(tmp_path / "report.tap")


class TestStore(testing.StoreConformance):
    @pytest.fixture
    def store(self):
        return LinesStore()
