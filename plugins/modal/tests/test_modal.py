import pytest

from cloud_checks import CloudConformance, CloudRuns

from .stand_in import Modal


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    with Modal.started(tmp_path_factory.mktemp("modal")) as cloud:
        yield cloud


class TestConformance(CloudConformance):
    name = "modal"


class TestRuns(CloudRuns):
    name, key, own_image = "modal", "MODAL_TOKEN_SECRET", {"image": "debian:12"}

    def test_an_image_that_does_not_build_is_one_message(self, project, cloud):
        output = self.refusal(project, cloud, image="missing")
        assert "manifest unknown" in output and output.count("Correct image=") == 1

    def test_a_dockerfile_an_image_id_sizes_and_an_expired_snapshot(self, project, cloud):
        project.write({"image/Dockerfile": "FROM debian:12\nCOPY beside /", "image/beside": ""})
        self.write(project, dockerfile="image", setup="true").run("exp", "cloud", code=0)
        [image] = [name for name, recipe in cloud.images.items() if "COPY beside /" in recipe]
        assert cloud.context == ["/beside"]
        cloud.snapshots.clear()
        project.run("exp", "cloud", code=0)
        assert len(cloud.snapshots) == 1

        self.write(project, image=image, cpus=0.5, memory_mb=2048).run("exp", "cloud", code=0)
        sizes = list(cloud.boxes.values())[-1].request.resources
        assert (sizes.milli_cpu_max, sizes.memory_mb_max) == (500, 2048)
        assert [f"FROM {image}"] not in cloud.images.values()
