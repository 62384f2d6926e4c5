"""Keep secrets out of the review file's notes, which go into the store."""

from pathlib import Path

from fixmine.review import Review, Reviews, read_reviews
from fixmine.settings import Settings
from fixmine.validation.gates._secrets.check import without_secrets


def publishable(entry: Review) -> Review:
    return entry.model_copy(update={"note": without_secrets(entry.note)}) if entry.note else entry


def publishable_reviews(settings: Settings) -> Reviews:
    return Reviews(task=tuple(map(publishable, read_reviews(Path(settings.review)).entries)))
