"""Removes what a killed runner leaves.

A running container notices the runner's death by itself. One that was created and not yet
started cannot, so a small process waits here for the runner to go.
"""

import subprocess
import sys
import time

from niceeval_docker.engine import Engine

LABEL = "niceeval.docker.starter"
# It imports nothing unless the runner dies without saying goodbye.
_WAIT = f"import sys; sys.stdin.readline() or __import__('{__name__}', fromlist='_').reap(sys.argv[1])"


class Reaper:
    def __init__(self, token: str) -> None:
        self.token = token
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _WAIT, token],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        self._process.communicate(b"done\n")


def reap(token: str) -> None:
    engine = Engine()
    # The engine may still be answering a request to create one.
    for pause in (0, 2, 5):
        time.sleep(pause)
        filters = {"label": f"{LABEL}={token}", "status": "created"}
        for container in engine.api.containers(all=True, filters=filters):
            engine.remove(container["Id"])
