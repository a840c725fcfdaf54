import pytest

from runner.analysis.text.files import decoded_text


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    ['a = "é"\n', "# café", "a = 1\n", "µs,“Größe”\n5 €,±3°\n", "a,b\n" * 60_000 + "é,c\n"],
    ids=len,
)
def test_text_is_the_same_however_it_was_saved(text, end, encoding):
    assert decoded_text(text.replace("\n", end).encode(encoding)) == text


def test_a_cut_inside_a_character_loses_only_that_character():
    assert decoded_text("modèle,é".encode()[:-1]) == "modèle,\ufffd"


@pytest.mark.parametrize("data", [b"", bytes(range(256)), b"\x81\x8d\n"])
def test_bytes_that_are_no_text_raise_nothing(data):
    assert len(decoded_text(data)) == len(data)
