"""The gates that a fix with no test passes before the store keeps it. The rest follow once it has tests."""

from dataclasses import replace

from fixmine.cache import Cache
from fixmine.errors import Dropped
from fixmine.records import Task
from fixmine.review import Review
from fixmine.settings import Settings
from fixmine.validation.gates._cosmetic import check_cosmetic
from fixmine.validation.gates._secrets.check import check_secrets
from fixmine.validation.gates.change import ParsedFix


def fit_to_keep(fix: Task, settings: Settings, review: Review | None, cache: Cache) -> Task:
    """The fix, with its review's statement. Raises `Dropped`. As in an audit, `secret` is never off."""
    if review:
        fix = replace(fix, problem_statement=review.statement or fix.problem_statement)
    snapshot = cache.need_blob(fix.snapshot_id)
    findings = check_secrets(fix, snapshot, settings.secrets.allow, cache).findings
    if settings.gates.cosmetic == "reject" and not (review and review.decision == "accept"):
        findings += check_cosmetic(fix, ParsedFix(fix, snapshot)).findings
    if first := next((finding for finding in findings if finding.grave), None):
        raise Dropped(first.reason, first.detail, evidence=fix.evidence)
    return fix
