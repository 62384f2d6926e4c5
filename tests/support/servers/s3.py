"""A real S3 server on loopback: SeaweedFS, from conda-forge."""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fixmine.cache import Cache
from fixmine.environments import toolchains

BUCKET = "corpus"
_PARTS = ("master", "volume", "filer", "s3")


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def as_user(variables, name):
    """The same variables, with the key of one of the server's `users`."""
    return {**variables, "AWS_ACCESS_KEY_ID": name}


@contextmanager
def s3_server(folder, users=None):
    """Gives the AWS_* variables of an owner of the empty bucket `corpus`. `users` maps names to IAM policies.

    The program is installed in $FIXMINE_HOME, so use a warm home.
    """
    weed = toolchains.install(toolchains.solve(["seaweedfs"], Cache()), None) / "bin" / "weed"
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    secret = secrets.token_hex(16)
    (folder / "users.json").write_text(json.dumps(_identities(users or {}, secret)))
    flags = [f"-{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        *(weed, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *(f"-dir={folder}", "-s3.config=users.json", "-s3.port.iceberg=0", "-master.peers=none"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.minFreeSpace=0"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=32"),
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ACCESS_KEY_ID": "owner",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}, stdout=log, stderr=log)
    try:
        _make_bucket(server, variables, folder / "log")
        yield variables
    finally:
        server.kill()
        server.wait()
        for part in _PARTS:
            # The server has no flag that moves these.
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'-{part}.port.grpc']}.sock").unlink(missing_ok=True)


def _identities(users, secret):
    def identity(name, **rights):
        return {"name": name, "credentials": [{"accessKey": name, "secretKey": secret}], **rights}

    return {
        "identities": [
            identity("owner", actions=["Admin", "Read", "Write", "List", "Tagging"]),
            *(identity(name, actions=_actions(policy)) for name, policy in users.items()),
        ],
    }


def _actions(policy):
    """An IAM policy that only allows, in the server's own terms."""
    verbs = {
        "s3:GetObject": "Read",
        "s3:ListBucket": "List",
        "s3:PutObject": "Write",
        "s3:DeleteObject": "Write",
    }
    return [
        f"{verbs[action]}:{resource.removeprefix('arn:aws:s3:::')}"
        for statement in policy["Statement"]
        for action in statement["Action"]
        for resource in statement["Resource"]
    ]


def _make_bucket(server, variables, log):
    import botocore.config
    import botocore.exceptions
    import botocore.session

    client = botocore.session.Session().create_client(
        "s3",
        endpoint_url=variables["AWS_ENDPOINT_URL"],
        region_name=variables["AWS_DEFAULT_REGION"],
        aws_access_key_id=variables["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=variables["AWS_SECRET_ACCESS_KEY"],
        config=botocore.config.Config(retries={"total_max_attempts": 1}),
    )
    deadline = time.monotonic() + 120
    while True:
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
            client.delete_object(Bucket=BUCKET, Key="ready")
            return client.close()
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError) as error:
            assert server.poll() is None and time.monotonic() < deadline, (
                f"{error}\n{log.read_text()[-3000:]}"
            )
            time.sleep(0.3)
