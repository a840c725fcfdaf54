"""Keeps one comment on a pull request up to date."""

import hashlib
import itertools
import json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from runner.analysis.errors import CannotMeasure
from runner.analysis.reports.as_markdown import GITHUB_LIMIT
from runner.github import workflow
from runner.github.artifact import Artifact

_PAGE, _SECONDS = 100, 30


class _Refused(CannotMeasure):
    """The token may not do that."""


def comment(folder: Path, name: str) -> str:
    """Says what it did. `name` tells apart the comments of several jobs."""
    if not (number := _pull_request()):
        return "no comment: this is no open pull request's latest commit"
    artifact, repository = Artifact(folder), workflow.variable("GITHUB_REPOSITORY")
    mark = f"<!-- runner {hashlib.sha256(name.encode()).hexdigest()[:8]} "
    first_line = f"{mark}{artifact.gist} -->\n"
    body = {"body": (first_line + artifact.markdown)[:GITHUB_LIMIT]}
    comments, author = f"repos/{repository}/issues/{number}/comments", _author()
    own = (posted for posted in _all(comments) if author.items() <= (posted["user"] or {}).items())
    earlier = next((posted for posted in own if posted["body"].startswith(mark)), None)
    if earlier["body"].startswith(first_line) if earlier else not artifact.has_news:
        return "no comment: there is nothing new to say"
    try:
        if earlier:
            _ask("PATCH", f"repos/{repository}/issues/comments/{earlier['id']}", body)
        else:
            _ask("POST", comments, body)
    except _Refused as refusal:
        if "workflow_run" in workflow.event():
            raise
        return f"no comment: {refusal}. A fork's token is read-only; a second workflow can post it"
    return "updated the comment" if earlier else "posted a comment"


def _pull_request() -> int | None:
    """From GitHub's own word, and never from the artifact."""
    match workflow.event():
        case {"pull_request": {"number": int(number)} as pull}:
            return None if _is_overtaken(number, pull.get("head", {}).get("sha")) else number
        case {"workflow_run": {"event": "pull_request"} as run}:
            head = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
            pulls = _all(f"repos/{workflow.variable('GITHUB_REPOSITORY')}/pulls", head=head)
            current = (pull["number"] for pull in pulls if pull["head"]["sha"] == run["head_sha"])
            return next(current, None)
    return None


def _is_overtaken(number: int, commit: str | None) -> bool:
    """A slow job must not write over the comment on a later push."""
    with suppress(CannotMeasure):
        path = f"repos/{workflow.variable('GITHUB_REPOSITORY')}/pulls/{number}"
        return bool(commit) and _ask("GET", path)["head"]["sha"] != commit
    return False


def _author() -> dict[str, str]:
    """What its comments say of their user. A workflow or an App cannot ask for its own name."""
    with suppress(_Refused):
        return {"login": _ask("GET", "user")["login"]}
    return {"type": "Bot"}


def _all(path: str, **filters: str) -> Iterator[Any]:
    for page in itertools.count(1):
        query = urllib.parse.urlencode({**filters, "per_page": _PAGE, "page": page})
        yield from (items := _ask("GET", f"{path}?{query}"))
        if len(items) < _PAGE:
            return


def _ask(method: str, path: str, body: object = None) -> Any:
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    address = f"{workflow.variable('GITHUB_API_URL')}/{path}"
    request = urllib.request.Request(address, data, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {workflow.variable('GITHUB_TOKEN')}")
    try:
        with urllib.request.urlopen(request, timeout=_SECONDS) as answer:
            return json.load(answer)
    except urllib.error.HTTPError as error:
        kind = _Refused if error.code == 403 else CannotMeasure
        reason = error.reason
        with suppress(OSError, ValueError, LookupError, TypeError):
            reason = json.load(error)["message"]
        raise kind(f"GitHub answered {method} {path} with {error.code} {reason}") from None
    except (OSError, ValueError) as error:
        raise CannotMeasure(f"cannot ask GitHub to {method} {path}: {error}") from None
