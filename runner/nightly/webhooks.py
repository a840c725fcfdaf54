"""A night's summary in the form that each chat service takes. Its text never becomes markup."""

import re
from typing import Any
from urllib.parse import urlsplit

from runner.analysis.text import units

_HOSTS = {
    "discord": r"(\w+\.)?discord(app)?\.com",
    "slack": r"hooks\.slack(-gov)?\.com",
    "teams": r".+\.(logic\.azure\.(com|us)|powerplatform\.com|webhook\.office\.com)",
}
# In characters. Discord takes 2,000, Slack splits a longer message, and Teams takes 28 kB.
_LONGEST = {"discord": 1900, "slack": 3500, "teams": 6000}


def service_of(address: str) -> str:
    """Discord also has an address, ending in /slack, that takes Slack's form."""
    parts = urlsplit(address)
    found = next((name for name in _HOSTS if re.fullmatch(_HOSTS[name], parts.hostname or "")), "")
    return "slack" if found == "discord" and parts.path.endswith("/slack") else found or "json"


def body(service: str, data: dict[str, Any]) -> dict[str, Any]:
    text = data["text"].replace("<", "<\u2060").replace("@", "@\u2060")  # No mentions.
    if service == "json":
        return data | {"text": text}
    short = units.clipped(text, _LONGEST[service])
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
