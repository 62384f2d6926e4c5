"""Turn bytes into text: UTF-8, or what a byte order mark says."""

from collections.abc import Iterable, Iterator

import webencodings


def decode(data: bytes, errors: str = "strict") -> str:
    """The text, without its byte order mark. `errors` is as for `bytes.decode`."""
    return "".join(decode_stream([data], errors))


def decode_stream(chunks: Iterable[bytes], errors: str = "strict") -> Iterator[str]:
    """As `decode`, a piece at a time."""
    yield from webencodings.iter_decode(chunks, "utf-8", errors)[0]
