import pytest

from runner.analysis.errors import UserError
from runner.analysis.text import secrets


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    def forget():
        for name, empty in (("_variables", set()), ("_sought", set()), ("_names", {})):
            monkeypatch.setattr(secrets, name, empty)

    forget()
    return forget


@pytest.mark.parametrize(
    "text",
    [
        "pkg @ https://me:Zq7made-up@host.example/pkg.whl",
        "git+https://Zq7made-up@host.example/pkg.git@main",
        "https://Zq7made-up:x-oauth-basic@host.example/pkg.git",
        "postgres://me:a/Zq7made-up@host.example:5432/db",
        "redis://:p@Zq7made-up@host.example",
        "https://host.example/pkg.whl?v=1&X-Amz-Signature=Zq7made-up",
        "bench --api-key=Zq7made-up --fast",
        "env API_TOKEN=Zq7made-up python bench.py",
        "host=db password=Zq7made-up",
        "login('ghp_" + "Zq7made-up" * 3 + "')",
        ["bench", "--token", "Zq7made-up", "--fast"],
    ],
)
def test_a_secret_that_shows_by_its_form_is_hidden_and_can_be_restored(text):
    public = secrets.hidden(text)
    assert "Zq7" not in str(public)
    assert secrets.hidden(public) == public
    assert secrets.restored(public) == text


@pytest.mark.parametrize(
    "text",
    [
        "git+https://host.example/pkg.git@main",
        "https://host.example:8080/pkg.git@main",
        "ssh://git@host.example/pkg.git",
        "sorted(words, key=str.lower); connect(password=my_password)",
        "KEY=make_key(3); MAX_TOKEN=512",
        {"installed": {"google-auth": "2.23.0rc1"}},
        ["bench", "--no-auth", "--fast"],
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert secrets.hidden(text) == text


@pytest.mark.parametrize("name", ["HF_TOKEN", "hf_token", "apiKey", "PGPASSWORD", "Db_Pass"])
@pytest.mark.parametrize("value", ["Zq7'made\\up", "abc"])
def test_a_variable_is_a_secret_by_its_name_in_any_case(name, value):
    secrets.learn({name: value})
    assert secrets.hidden({name: value}) == {name: f"${{secret:RUNNER_{name}}}"}
    assert "Zq7" not in secrets.hidden(f"KeyError: {value!r} is not {value}")


def test_switches_files_and_common_words_stay_readable(tmp_path):
    plain = {"TOKENIZERS_PARALLELISM": "parallel", "USE_AUTH": "true", "KEY_FILE": str(tmp_path)}
    secrets.learn(plain, {"POSTGRES_PASSWORD": "postgres"})
    assert secrets.hidden([plain, "postgres is slower"]) == [plain, "postgres is slower"]


def test_the_password_of_an_address_is_hidden_by_itself_too():
    secrets.learn({"DATABASE": "postgres://me:Zq7made%40up@host.example/db"})
    assert "Zq7" not in secrets.hidden("wrong password Zq7made@up")


def test_sides_that_differ_only_in_a_secret_still_differ_and_each_is_restored(
    new_process, monkeypatch
):
    sides = [{"MY_KEY": "first"}, {"MY_KEY": "second"}]
    secrets.learn(*sides)
    stored = secrets.hidden(sides)
    new_process()
    monkeypatch.setenv("RUNNER_MY_KEY", "first")
    with pytest.raises(UserError, match="set RUNNER_MY_KEY_2 to"):
        secrets.restored(stored)
    monkeypatch.setenv("RUNNER_MY_KEY_2", "second")
    assert secrets.restored(stored) == sides
