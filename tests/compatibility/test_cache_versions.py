"""A cache that was built by other code must not be taken for one of this code's.

cache_versions.txt has a digest of what each version of each cache derives. When this fails, take the next
letter as that cache's `version`, and add the line that the failure gives. Never change an existing line.
"""

import hashlib
from pathlib import Path

import pytest

from memkit.projections.archive import Archive
from memkit.projections.evidence.cache import Evidence
from memkit.projections.learned.cache import Learned
from memkit.projections.search.analysis import indexable, spaced
from memkit.projections.team.documents import DocumentRecords
from memkit.projections.team.mentions import Mentions
from memkit.projections.team.search import EventSearch
from memkit.projections.team.timeline import Timeline
from support.transcripts import entries, sample_files, scan

RECORDED = dict(
    line.rsplit(" ", 1) for line in Path(__file__).with_name("cache_versions.txt").read_text().splitlines()
)
WORDS = (
    "parseHTTPHeader snake_case kebab-case v1.2.3 src/a.py:10 --force 0x1F don't Straße café CAFÉ ﬁle Ёлка "
    "данные 数据库 テスト 한국어 ภาษาไทย مَرْحَبًا हिन्दी 🎉 👩‍💻 \x1b[31mred\x1b[0m soft\u00adhyphen " + "x" * 200
)


def analysed(texts):
    return [spaced(indexable(text)).split() for text in texts]


def read():
    found = [scan(origin, data, path) for _, origin, path, data in sample_files() if origin]
    return found, analysed(text.text for items in found for entry in entries(items) for text in entry.texts)


DERIVED = {
    Archive: list,
    Timeline: list,
    DocumentRecords: list,
    Mentions: list,
    EventSearch: lambda: analysed([WORDS]),
    Learned: lambda: analysed([WORDS]),
    Evidence: lambda: (analysed([WORDS]), read()),
}


@pytest.mark.parametrize("cache", DERIVED, ids=lambda cache: cache.name)
def test_what_a_cache_derives_changes_only_with_its_version(cache):
    derived = ascii((cache.schema.split(), DERIVED[cache]()))
    name, digest = f"{cache.name} {cache.version}", hashlib.sha256(derived.encode()).hexdigest()[:16]
    assert RECORDED.get(name) == digest, f"{__doc__}\n{name} {digest}"
