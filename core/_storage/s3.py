"""`Files` on S3: one request for each operation, no cached listings, and errors that say what to do."""

import errno
import functools
import os
import re
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import fsspec

from fixmine._storage.filesystem import FileInfo, Files, NotExclusive, Unreachable
from fixmine._text.redact import without_credentials
from fixmine.errors import InputError

_KEYS = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_REGION = "the bucket is in another region; set AWS_DEFAULT_REGION to it"
_SSO = "the SSO login is missing or has expired; run `aws sso login`"
_LOGIN = "the login is missing or has expired; run `aws login`"
_PROFILE = "the profile is incomplete or contradicts itself; check AWS_PROFILE and AWS's config file"
# By the server's error code or botocore's exception class. The server's own message can quote a key or a signature.
_WRONG_INPUT = {
    "NoCredentialsError": f"there are no credentials; {_KEYS}",
    "PartialCredentialsError": f"the credentials are incomplete; {_KEYS}",
    "CredentialRetrievalError": f"the credentials could not be fetched; {_KEYS}",
    "ProfileNotFound": "there is no such profile; check AWS_PROFILE",
    "ConfigParseError": "AWS's config or credentials file cannot be parsed; fix it",
    **dict.fromkeys(("SSOTokenLoadError", "TokenRetrievalError", "UnauthorizedSSOTokenError"), _SSO),
    **dict.fromkeys(("LoginError", "LoginRefreshRequired", "LoginTokenLoadError"), _LOGIN),
    **dict.fromkeys(("InvalidConfigError", "InfiniteLoopConfigError", "UnknownCredentialError"), _PROFILE),
    "RefreshWithMFAUnsupportedError": "the role's session has expired; run the command again, with a new MFA code",
    "InvalidAccessKeyId": "the server does not know the access key; check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "the secret key is wrong; check AWS_SECRET_ACCESS_KEY",
    "ExpiredToken": "the credentials have expired; renew them",
    "InvalidToken": "the session token is wrong; check AWS_SESSION_TOKEN",
    "RequestTimeTooSkewed": "this machine's clock is far from the server's; set it",
    "NoSuchBucket": "there is no such bucket; create it, or check the URL and AWS_ENDPOINT_URL",
    "InvalidBucketName": "that is no name for a bucket; check the URL",
    "ParamValidationError": "that is no name for a bucket; check the URL",
    "AuthorizationHeaderMalformed": f"the key is malformed, or {_REGION}",
    "PermanentRedirect": _REGION,
    "SSLError": "the server's certificate is not trusted; check AWS_ENDPOINT_URL, or set AWS_CA_BUNDLE",
    "ValueError": "a setting is malformed; check AWS_ENDPOINT_URL and the other AWS_ variables",
}
# Requests that fetch credentials. Their "AccessDenied" is not about any object.
_SIGNING_IN = {
    "GetRoleCredentials": "check the profile's account and role, and run `aws sso login`",
    "AssumeRole": "check the profile's role_arn and source credentials",
    "AssumeRoleWithWebIdentity": "check the role and its token file",
}
_ERRNO = {
    **dict.fromkeys(("NoSuchKey", "404"), errno.ENOENT),
    **dict.fromkeys(("AccessDenied", "AllAccessDisabled", "403"), errno.EACCES),
    "PreconditionFailed": errno.EEXIST,
    "ConditionalRequestConflict": errno.EAGAIN,
    "NotImplemented": errno.ENOSYS,
}
# botocore retries a request by itself, but not a reply that breaks off.
_BROKEN_OFF = ("ClientPayloadError", "IncompleteReadError", "ResponseStreamingError")


def is_bucket(url: str) -> bool:
    return url.lower().startswith(("s3://", "s3a://"))


class S3Files(Files):
    """The objects under `s3://bucket/prefix`. Only the methods that list need the ListBucket permission."""

    def __init__(self, url: str) -> None:
        self.url = without_credentials(url).partition("?")[0].rstrip("/")
        self._name, _, prefix = url.partition("://")[2].partition("/")
        if self.url != url.rstrip("/") or not re.fullmatch(r"[\w.-]+", self._name):
            raise InputError(
                f"cannot use {self.url}: write s3://BUCKET/PREFIX, with no key or option in it; "
                f"{_KEYS}, and AWS_ENDPOINT_URL for a server other than Amazon's"
            )
        self._prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        variables = sorted(pair for pair in os.environ.items() if pair[0].startswith("AWS_"))
        self._fs = _filesystem(os.getpid(), tuple(variables))
        self._probed = False

    def read(self, path: str) -> bytes:
        for _ in range(2):
            try:
                return self._get(path)
            except BrokenPipeError:
                continue
        return self._get(path)

    def is_file(self, path: str) -> bool:
        try:
            try:
                self._call("head_object", Key=self._prefix + path)
            except PermissionError:
                # A refused HEAD has no body, and only the body tells a wrong key from a missing permission.
                self._get(path)
        except FileNotFoundError:
            return False
        return True

    def write(self, path: str, data: bytes) -> None:
        with self._translate_errors():
            self._fs.pipe_file(f"{self._name}/{self._prefix}{path}", data)

    def create(self, path: str, data: bytes) -> None:
        for pause in (0.1, 0.5, 2, 0):
            try:
                self._call("put_object", Key=self._prefix + path, Body=data, IfNoneMatch="*")
                return
            except BlockingIOError:
                # Amazon's answer while another client's write is in progress.
                if not pause:
                    raise
                time.sleep(pause)

    def copy(self, source: str, path: str) -> None:
        origin = {"Bucket": self._name, "Key": self._prefix + source}
        self._call("copy_object", Key=self._prefix + path, CopySource=origin)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call("delete_object", Key=self._prefix + path)

    def names(self, folder: str = "") -> list[str]:
        start = self._under(folder)
        found = set()
        for page in self._pages(Prefix=start, Delimiter="/"):
            found |= {entry["Prefix"] for entry in page.get("CommonPrefixes", ())}
            found |= {entry["Key"] for entry in page.get("Contents", ())}
        return sorted({key.removeprefix(start).rstrip("/") for key in found} - {""})

    def walk(self, folder: str) -> list[str]:
        return [file.path for file in self.scan(folder)]

    def scan(self, folder: str, depth: int | None = None) -> Iterator[FileInfo]:
        for page in self._pages(Prefix=self._under(folder)):
            for entry in page.get("Contents", ()):
                path = entry["Key"].removeprefix(self._prefix)
                yield FileInfo(path, entry["Size"], entry["LastModified"].timestamp())

    def probe(self) -> None:
        """Race two writers, because some servers ignore If-None-Match and some check it before writing."""
        if self._probed:
            return
        name = f".probe-{uuid.uuid4().hex}"
        # Some servers create a bucket on the first write, so look for a mistyped name first.
        self.names(name)
        try:
            # No more than two, because some servers make each loser wait a second.
            with ThreadPoolExecutor(2) as pool:
                if sum(pool.map(self._try_create, [name, name])) > 1:
                    raise NotExclusive
        finally:
            self.remove(name)
        self._probed = True

    def _under(self, folder: str) -> str:
        return f"{self._prefix}{folder}/" if folder else self._prefix

    def _get(self, path: str) -> bytes:
        with self._translate_errors():
            return bytes(self._fs.cat_file(f"{self._name}/{self._prefix}{path}"))

    def _pages(self, **query: str) -> Iterator[dict[str, Any]]:
        while True:
            page = self._call("list_objects_v2", **query)
            yield page
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, method: str, **arguments: object) -> dict[str, Any]:
        with self._translate_errors():
            reply: dict[str, Any] = self._fs.call_s3(method, Bucket=self._name, **arguments)
        return reply

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # s3fs passes on botocore's and aiohttp's, which share no base class
            raise self._translated(error) from None

    def _translated(self, error: Exception) -> Exception:
        reply = getattr(error.__cause__, "response", None) or getattr(error, "response", None)
        code = reply.get("Error", {}).get("Code") if isinstance(reply, dict) else None
        kind = code or type(error).__name__
        if kind in _WRONG_INPUT:
            return InputError(f"cannot use {self.url}: {_WRONG_INPUT[kind]}")
        if code and (step := getattr(error.__cause__ or error, "operation_name", None)) in _SIGNING_IN:
            return InputError(f"cannot use {self.url}: {step} answered {code}; {_SIGNING_IN[step]}")
        if number := errno.EPIPE if kind in _BROKEN_OFF else _ERRNO.get(kind):
            return OSError(number, os.strerror(number))
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or "the server"
        what = f"answered {code}" if code else f"gave no answer ({kind})"
        return Unreachable(
            f"cannot reach {self.url}: {without_credentials(endpoint)} {what}; "
            "check the server and AWS_ENDPOINT_URL, and try again"
        )


@functools.lru_cache(maxsize=8)
def _filesystem(process: int, variables: tuple[tuple[str, str], ...]) -> Any:
    """Cached because a client is slow to create. It is tied to one process and one set of credentials."""
    try:
        from s3fs import S3FileSystem
    except ImportError:
        raise InputError("an s3:// URL needs the package s3fs; install it") from None
    retries = {"mode": "standard"} if "AWS_RETRY_MODE" not in dict(variables) else {}
    config = {"retries": retries, **fsspec.config.conf.get("s3", {}).get("config_kwargs", {})}
    # With more than one stream, s3fs asks for an object's size, and lists if it is absent, before it reads.
    filesystem = S3FileSystem(
        skip_instance_cache=True, use_listings_cache=False, max_concurrency=1, config_kwargs=config
    )
    # s3fs's own retries would multiply botocore's.
    filesystem.retries = 1
    return filesystem
