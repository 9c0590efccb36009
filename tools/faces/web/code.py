"""The pages of `why`: a file's lines beside their conversations, and the words behind lines or a commit."""

from pathlib import Path

from starlette.responses import Response

from memkit.tools.faces.web.visit import Visit, not_found
from memkit.tools.why import render
from memkit.tools.why.run import explained
from memkit.tools.why.subject import Subject, commit_subject, tracked_subject


def file(visit: Visit) -> Response:
    """`from` and `to` choose lines."""
    first = visit.number("from", 1)
    between = (first, visit.number("to", first)) if visit.text("from") else None
    path = visit.exact("path")
    subject = tracked_subject(_worktree(visit), path, between)
    return _page(visit, subject, "The project's repository tracks no such file.")


def commit(visit: Visit) -> Response:
    subject = commit_subject(_worktree(visit), visit.text("hash"))
    advice = "The project's repository has no such commit. A rebase or a squash may have replaced it."
    return _page(visit, subject, advice)


def _worktree(visit: Visit) -> Path:
    if visit.worktree is None:
        raise not_found("To read this project's code, run `memkit web` in its git repository.")
    return visit.worktree


def _page(visit: Visit, subject: Subject | None, if_missing: str) -> Response:
    if subject is None:
        raise not_found(if_missing)
    result = explained(visit.store, subject)
    return visit.render("code.html", result=result, path=subject.path, wording=render)
