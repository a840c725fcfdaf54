"""A night's summary in the form that each chat service takes. Its text never becomes markup."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from runner.analysis.text import units

_HOSTS = {
    "discord": r"(\w+\.)?discord(app)?\.com",
    "slack": r"hooks\.slack(-gov)?\.com",
    "teams": r".+\.(logic\.azure\.(com|us)|powerplatform\.com|webhook\.office\.com)",
}
# In characters. Slack splits a longer message.
_LONGEST = {"discord": 1900, "slack": 3500, "teams": 6000}
# Discord refuses more characters at any of its addresses. Teams may drop more bytes in silence.
_MOST_FOR_DISCORD, _MOST_FOR_TEAMS = 2000, 27_000
_LISTS = ("regressions", "problems")


def _host_of(address: str) -> str:
    host = urlsplit(address).hostname or ""
    return next((name for name in _HOSTS if re.fullmatch(_HOSTS[name], host)), "")


def service_of(address: str) -> str:
    """Discord also has an address, ending in /slack, that takes Slack's form."""
    found, is_of_slack = _host_of(address), urlsplit(address).path.endswith("/slack")
    return "slack" if found == "discord" and is_of_slack else found or "json"


def body(service: str, data: dict[str, Any], address: str = "") -> dict[str, Any]:
    """As much of it as the service takes."""

    def fits(sent: dict[str, Any]) -> bool:
        if service == "teams":
            return len(json.dumps(sent)) <= _MOST_FOR_TEAMS
        is_capped = service == "slack" and _host_of(address) == "discord"
        return not is_capped or len(sent["text"]) <= _MOST_FOR_DISCORD

    longest = _LONGEST.get(service, 0)
    while not fits(sent := _body(service, data, longest)) and longest:
        longest = longest * 4 // 5
        data = {key: own[: len(own) // 2] if key in _LISTS else own for key, own in data.items()}
    return sent


def _body(service: str, data: dict[str, Any], longest: int) -> dict[str, Any]:
    text = data["text"].replace("<", "<\u2060").replace("@", "@\u2060")  # No mentions.
    if service == "json":
        return data | {"text": text}
    short = units.clipped(text, longest)
    block = "```\n" + short.replace("`", "'") + "\n```"
    if service == "discord":
        return {"content": block, "allowed_mentions": {"parse": []}}
    if service == "slack":
        return {"text": block.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}
    # A text run is not read as Markdown. A flow of the user's own may still read the other keys.
    lines = [
        {"type": "RichTextBlock", "spacing": "None", "inlines": [{"type": "TextRun", "text": line}]}
        for line in short.splitlines()[:60]
        if line
    ]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": lines}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return data | {"text": short, "type": "message", "attachments": [attachment]}
