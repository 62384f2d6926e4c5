"""Tell a text that is about something from one that would fit any change."""

import re

_FORM = re.compile(
    r"(?m)^[ \t]*(?i:merged? (?:remote-tracking )?(?:branch|pull request|tag|commit from) .*|\[pre-commit.*)"
    r"|^[ \t]*(?i:fix|feat|chore|refactor|perf|style|tests?|docs|build|ci)\([^)\n]*\)!?:"
    # A line that is one word of ASCII is a branch, a path or a name.
    r"|^[ \t]*[A-Za-z0-9_./-]+[ \t]*$"
    r"|(?i:\b(?:feature|feat|fix|bugfix|hotfix|bug|chore|release|origin)/[\w./-]+)"
    r"|https?://\S+|\b(?!(?:UTF|SHA|ISO|RFC)-)[A-Z][A-Z0-9]{1,9}-\d+\b|\b(?=[a-f]*\d)[0-9a-f]{7,64}\b"
    r"|(?<![\w./-])[A-Za-z0-9_./-]+\.(?:pyi?|[cm]?[jt]sx?|go|rs|[ch]|cpp|java|rb|md|rst|txt|toml|ya?ml|cfg|ini)\b"
)
# Words that could be said of any change.
_GENERIC = re.compile(
    r"(?:hot|bug|quick)?fix(?:e[sd]|ing|ups?)?|(?:updat|chang|improv|resolv|clos|merg|rebas|handl|solv|sav"
    r"|revis|mak|us)(?:e[sd]?|ing)|(?:add|address|adjust|tweak|correct|patch|refactor|clean|review|test|work"
    r"|comment|commit|edit|attempt|lint|implement|request|repair|polish|break|report|fail|need)(?:e?s|ed|ing)?"
    r"|(?:bug|issue|problem|error|typo|nit|thing|file|case|ticket|suggestion|reviewer|improvement|cleanup|pr"
    r"|failure|conflict|adjustment|correction|modification|feature|regression|build|doc|check|branch|note"
    r"|function|method|module|detail|version|finding|remark|unittest|round|part|step)s?|pass(?:es|ing)?"
    r"|appl(?:y|ie[sd])|tr(?:y|ie[sd]|ying)|modif(?:y|ie[sd])|wip|tmp|temp|todo|misc|stuff|oops|whoops|minor"
    r"|small|little|quick|tiny|various|several|few|some|more|another|other|again|final(?:ly)?|initial|first"
    r"|second|last|latest|new|broken|flaky|code|logic|feedback|ci|unit|edge|progress|done|ready|hopefully"
    r"|really|actually|properly|maybe|please|now|just|also|still|better|stupid|silly|weird|nasty|critical"
    r"|urgent|important|previous|should|will|made|got|get|green|feat|chore|style|formatting|changelog|readme"
    r"|main|master|jira|gh|see|refs?|related|per|up|out|an?|the|this|that|these|it|its|is|are|was|be|to|of|in"
    r"|on|for|from|with|and|or|at|as|by|my|our|we|all|after|based|follow|asdf|something|things|time|according"
    r"|chores?|dev|release|upgrade[sd]?|bump|linters?|formatter|ruff|flake8|mypy|eslint|prettier|pyupgrade"
    r"|исправ\w*|фикс|правки|ошибк\w|баг\w?|correcci[oó]n|correç(?:ão|ões)|arreglos?|ajustes?|fehler|behoben"
)
_UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_GENERIC_UNSPACED = re.compile(
    r"修复|修復|修正|修改|更新|优化|问题|問題|错误|代码|测试|提交|一些|一个|[了的を]|バグ|不具合|テスト|しました|수정|버그|오류"
)
_ENOUGH = 2


def has_content(text: str) -> bool:
    """Whether a text says something that could not be said of any change."""
    text = _GENERIC_UNSPACED.sub(" ", _FORM.sub(" ", text.replace("\r", "")))
    letters = len(re.findall(_UNSPACED, text))
    words = set(re.findall(r"[^\W\d]\w+", re.sub(_UNSPACED, " ", text).lower()))
    # Other languages pack into one word what English says in several.
    specific = sum(1 if word.isascii() else _ENOUGH for word in words if not is_generic(word))
    # A call, a figure, a quoted sign or an operator beside a name is an example: "total([]) should be 0".
    shown = re.search(
        r"\w\([^)\s]|[=<>]|`[^\w\s`]+`|(?<![#\w.-])(?<!issue )(?<!bug )(?<!fix )\d{1,2}\b", text
    )
    return specific + letters + bool(specific and shown) >= _ENOUGH


def is_generic(word: str) -> bool:
    """Whether a word, in lower case, could be said of any change."""
    return bool(_GENERIC.fullmatch(word))
