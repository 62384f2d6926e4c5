"""Tell a credential's value from a placeholder, a name, a digest or a ciphertext."""

import re

_WORDS = "example|sample|dummy|fake|placeholder|redacted|changeme|your|insecure|notreal|invalid|test|mock"
# In one letter case, since a random token can spell a short word in a mixed one.
_MARKED = re.compile(
    rf"{_WORDS}|{_WORDS.upper()}|{_WORDS.title()}|(?i:x{{5}}|change.me|deadbeef)|\*{{3}}|\.{{3}}"
)
_NOT_A_VALUE = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Za-z_]+\d*|.*\{\{.*|.*\{\w*\}.*|<.*>|%\w+%|.*%\(\w+\)s.*|\w+://.*|[.~]{0,2}/[a-z_.-]+/.*"
    r"|.*\.(?:json|pem|key|txt|ya?ml|py|js|html|crt|enc|gpg)|[\w.+-]+@[\w-]+\.[a-z.]+|arn:.*|[\^~>=<v]*\d+\.\d+\..*"
    r"|.*(?:\\[dwsbx]|\(\?|\[\^|a-z|0-9).*"
    r"|\$(?:\d\w?|argon2\w*|apr1|scrypt|pbkdf2[\w-]*)\$.*|(?:pbkdf2|bcrypt|argon2|scrypt|sha\d+|md5)\w*[$:-].*"
    r"|(?i:ENC[\[(]|vault:|encrypted:|secure:|\{cipher\}|\{s?sha\}|pk_(?:live|test)_).*"
)
_STOCK_PASSWORD = re.compile(
    r"(?i)[\W_]*(?:my|the|db|some|super|top)?[_-]?(?:p[a@][s$]{2}(?:w[o0]?r?d)?|pwd|s[e3]cr[e3]t|token|hunter"
    r"|admin|root|guest|user|postgres|mysql|foo|bar|abc|qwerty)+[\W\d_]*"
)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_UNSAYABLE = re.compile(r"(?i)^[^aeiouy]+$|[^aeiouy]{5}|q[^ul]|[jvxz][^aeiouypt]|[^aeiounrlbd][jxz]")


def is_made_up(value: str, least: int = 10) -> bool:
    """Whether a value says that it is an example, or has fewer than `least` characters that follow no pattern."""
    return bool(_MARKED.search(value)) or len(_without_patterns(value)) < least


def looks_random(value: str) -> bool:
    """Whether a value was more likely generated than written."""
    if len(value) < 10 or not value.isascii() or _NOT_A_VALUE.fullmatch(value) or is_made_up(value):
        return False
    if re.fullmatch(r"[0-9a-f-]+|[0-9A-F-]+", value):
        return len(value) >= 16 and len(set(value)) >= 8 and bool(re.search("(?i)[a-f]", value))
    letters = re.sub(r"[\W_]", "", value)
    mixed = len(re.findall(r"[a-z][A-Z]", value)) >= 3 and len(value) >= 16
    if len(set(letters)) < 8 or value.isdigit() or not (mixed or re.search(r"\d\W*[A-Za-z]", value)):
        return False
    spoken = sum(len(word) for word in _WORD.findall(value) if not _UNSAYABLE.search(word))
    return spoken < 0.6 * len(letters)


def looks_chosen(password: str) -> bool:
    """Whether a person could have picked this as a real password."""
    if len(password) < 8 or _NOT_A_VALUE.fullmatch(password) or _STOCK_PASSWORD.fullmatch(password):
        return False
    varied = re.search("[A-Za-z]", password) and re.search(r"\d", re.sub(r"%[0-9A-Fa-f]{2}", "", password))
    return bool(varied) and not is_made_up(password, least=6)


def _without_patterns(value: str) -> str:
    """The value without repeats (`aaaa`, `abab`) and runs (`1234`, `aBcD`, `a1b2c3d4`)."""
    value = re.sub(r"(.{1,12}?)\1{2,}|(.{4,20}?)\2", "", value[:300])
    codes = [ord(letter) for letter in value.lower()]
    patterned: set[int] = set()
    for stride, length in (1, 4), (2, 8):
        for start in range(len(codes) - length + 1):
            run = codes[start : start + length]
            if all(after - before in (1, -9) for before, after in zip(run, run[stride:], strict=False)):
                patterned.update(range(start, start + length))
    return "".join(letter for index, letter in enumerate(value) if index not in patterned)
