import json

import pytest

from runner.nightly.webhooks import body, service_of

DATA = {"format": 1, "text": "NEW ```\n<!channel> @everyone [x](y) & *b*\n" + "long line\n" * 5000}


@pytest.mark.parametrize(
    ("address", "service"),
    [
        ("https://discord.com/api/webhooks/1/a", "discord"),
        ("https://discord.com/api/webhooks/1/a/slack", "slack"),
        ("https://hooks.slack.com/services/T/B/c", "slack"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/a", "teams"),
        ("https://a.b.environment.api.powerplatform.com/powerautomate/a", "teams"),
        ("https://chat.example/discord.com", "json"),
    ],
)
def test_a_service_is_known_by_its_address(address, service):
    assert service_of(address) == service


@pytest.mark.parametrize(("service", "key"), [("discord", "content"), ("slack", "text")])
def test_a_chat_gets_one_code_block_that_fits_and_mentions_nobody(service, key):
    text = body(service, DATA)[key]
    assert (text.count("```"), text[:7]) == (2, "```\nNEW")
    assert len(text) <= (2000 if service == "discord" else 4000)
    assert "<!channel>" not in text and "@everyone" not in text


def test_teams_gets_a_card_of_plain_text_and_others_the_documented_body():
    sent = body("teams", DATA)
    [attachment] = sent["attachments"]
    assert (sent["type"], attachment["content"]["type"]) == ("message", "AdaptiveCard")
    assert attachment["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": "NEW ```"}]
    assert len(json.dumps(sent)) < 28_000
    assert body("json", DATA).keys() == DATA.keys()


def test_discord_takes_no_more_at_its_address_for_slack():
    address, data = "https://discord.com/api/webhooks/1/a/slack", {"text": "a -> b & c\n" * 900}
    assert 1500 < len(body(service_of(address), data, address)["text"]) <= 2000


def test_a_night_of_many_cases_still_fits_teams():
    many = [{"op": "é" * 40, "cases": ["0123456789ab"] * 300}] * 200
    sent = body("teams", DATA | {"regressions": many})
    assert len(json.dumps(sent)) < 28_000 and sent["regressions"] and sent["text"]
