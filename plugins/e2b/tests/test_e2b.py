import pytest

from cloud_checks import CloudConformance, CloudRuns

from .stand_in import E2B


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    with E2B.started(tmp_path_factory.mktemp("e2b")) as cloud:
        yield cloud


class TestConformance(CloudConformance):
    name = "e2b"


class TestRuns(CloudRuns):
    name, key, own_image = "e2b", "E2B_API_KEY", {"template": "mine"}

    def test_an_unknown_template_is_one_message(self, project, cloud):
        assert self.refusal(project, cloud, template="missing").count("Correct template=") == 1

    def test_sizes_are_passed_on_and_a_timeout_beyond_the_plan_names_the_remedy(self, project, cloud):
        output = self.write(project, timeout=7200, cpus=4, memory_mb=2048).run("exp", "cloud").output
        assert "timeout= fits your plan" in output
        [trial] = cloud.boxes.values()
        assert (trial.request["cpuCount"], trial.request["memoryMB"]) == (4, 2048)
