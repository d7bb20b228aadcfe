"""An S3 server (moto's) on loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec

import requests

from tests.support import needs


@contextmanager
def s3_server(folder, bucket="builds"):
    """Yields the environment variables under which `s3://<bucket>` is this server, and no other host is asked."""
    if not all(map(find_spec, ("moto", "flask", "s3fs"))):
        needs.missing("moto, flask and s3fs are not all installed")
    log = folder / "s3.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", "0"]
        env = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
        server = subprocess.Popen(command, stdout=output, stderr=output, env=env)
    try:
        deadline = time.monotonic() + 120
        while not (address := re.search(r"http://127\.0\.0\.1:\d+(?=\s)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        requests.put(f"{address[0]}/{bucket}", timeout=120).raise_for_status()
        yield {
            "AWS_ENDPOINT_URL": address[0],
            "AWS_ENDPOINT_URL_S3": address[0],
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
        }
    finally:
        server.kill()
        server.wait()
