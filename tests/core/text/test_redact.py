from pathlib import Path

import pytest

from fixmine._text.redact import for_the_store, without_credentials


@pytest.mark.parametrize("login", ["token", "me:secret", "me:se@cret", "me:se/cret", ":secret"])
def test_credentials_are_removed(login):
    assert without_credentials(f"at 'https://{login}@host/a.git' now") == "at 'https://host/a.git' now"


def test_ssh_keeps_its_user_alone():
    assert without_credentials("ssh://git:secret@host/a") == "ssh://git@host/a"


@pytest.mark.parametrize(
    "text",
    [
        "git@host:a/b.git",
        "git+ssh://git@host/a",
        "https://host:8443/a@v1",
        "https://host/@scope/a",
        "http://[::1]/a@b",
    ],
)
def test_other_uses_of_the_at_sign_stay(text):
    assert without_credentials(text) == text


def test_the_store_gets_no_address_or_home(home):
    said = for_the_store(f"{home}/cache and {Path.home()}/code from https://index.example.com/simple")
    assert said == "$FIXMINE_HOME/cache and ~/code from <url>"
