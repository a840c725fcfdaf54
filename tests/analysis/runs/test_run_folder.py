import json
import os
import pickle
import random
import shutil
from contextlib import suppress

import pytest

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.records import End, Note
from runner.analysis.runs.run_folder import read_run, resume_run
from tests.analysis.made_up import case, made_up_run
from tests.support import ITSELF, ROOT, runner


@pytest.fixture
def run(tmp_path):
    return made_up_run(tmp_path / "run", [(case(0), 1.0), (case(1), 2.0)])


def test_a_run_reads_back_as_it_was_written(run):
    assert read_run(run.folder) == run


def test_the_file_is_a_stream_of_plain_pickles(run):
    with (run.folder / "measurements.pkl").open("rb") as file:
        kinds = [pickle.load(file)["kind"] for _ in range(3)]
    assert kinds == ["case", "case", "measurement"]


@pytest.mark.parametrize("padding", [b"", b"\0" * 100])
def test_a_torn_last_record_loses_only_itself(run, padding):
    path = run.folder / "measurements.pkl"
    whole = path.read_bytes()
    for cut in range(whole.rindex(b"\x80\x04\x95"), len(whole)):
        path.write_bytes(whole[:cut] + padding)
        torn = read_run(run.folder)
        assert (torn.measurements, torn.complete) == (run.measurements, False)
    with resume_run(run.folder) as writer:
        writer.append(Note("resumed"))
    assert read_run(run.folder).notes == ["resumed"]


@pytest.mark.parametrize("filler", [b"\xff", b"\0"])
def test_damage_in_the_middle_loses_only_its_records_and_resuming_cuts_nothing(run, filler):
    path = run.folder / "measurements.pkl"
    whole = path.read_bytes()
    middle = len(whole) // 2
    path.write_bytes(damaged := whole[:middle] + filler * 200 + whole[middle + 200 :])
    with resume_run(run.folder) as writer:
        writer.append(Note("resumed"))
    kept = read_run(run.folder)
    assert 1 <= measured(run) - measured(kept) <= 2
    assert (kept.complete, kept.notes) == (True, ["resumed"])
    assert "is damaged" in Summary(kept).gate.reasons[0]
    assert path.read_bytes().startswith(damaged)


def measured(run):
    return sum(map(len, run.measurements.values()))


def test_every_flipped_bit_is_noticed_and_changes_no_value(run):
    path, rng = run.folder / "measurements.pkl", random.Random(0)
    whole = path.read_bytes()
    last_header = range(8 * (start := whole.rindex(b"\x80\x04\x95")), 8 * (start + 40))
    for bit in [*last_header, *rng.sample(range(8 * len(whole)), 300)]:
        path.write_bytes(flipped(whole, bit))
        kept = read_run(run.folder)
        assert kept.damage
        for case_id, taken in kept.measurements.items():
            assert all(each in run.measurements[case_id] for each in taken)


def flipped(data, bit):
    damaged = bytearray(data)
    damaged[bit // 8] ^= 1 << bit % 8
    return damaged


def test_a_flipped_bit_that_changes_the_manifest_is_noticed_and_loses_no_record(run):
    path, noticed = run.folder / "run.json", 0
    whole = path.read_bytes()
    for bit in random.Random(0).sample(range(8 * len(whole)), 500):
        path.write_bytes(flipped(whole, bit))
        with suppress(UserError):
            kept = read_run(run.folder)
            assert kept.measurements == run.measurements
            assert kept.damage or kept == run
            noticed += bool(kept.damage)
    assert noticed


def test_a_run_whose_manifest_was_altered_is_not_resumed(run):
    path = run.folder / "run.json"
    path.write_text(path.read_text().replace('"threshold": 0.05', '"threshold": 5.0'))
    assert runner("e2e", "--resume", "--out", run.folder).refused(2, "run.json is damaged")


def swap_in_another_runs(path):
    other = made_up_run(path.parent.with_name("other"), [(case(0), 1.0), (case(1), 1.0)], seed=1)
    shutil.copy(other.folder / path.name, path)


DAMAGES = {
    "a lost case": lambda path: path.write_bytes(flipped(path.read_bytes(), 8 * 200)),
    "cut in a record": lambda path: os.truncate(path, path.stat().st_size // 2),
    "cut between two": lambda path: os.truncate(path, path.read_bytes().rindex(b"\x80\x04\x95")),
    "emptied": lambda path: os.truncate(path, 0),
    "overwritten": lambda path: path.write_text("not a pickle"),
    "missing": lambda path: path.unlink(),
    "of another run": swap_in_another_runs,
    "of an early run": lambda path: shutil.copy(ROOT / "tests/fixtures/format-1" / path.name, path),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_noticed_until_a_resumed_run_reaches_its_end(run, damage):
    path = run.folder / "measurements.pkl"
    DAMAGES[damage](path)
    assert "measurements.pkl" in read_run(run.folder).damage
    with resume_run(run.folder) as writer:
        writer.append(Note("resumed, and killed"))
    assert read_run(run.folder).damage or not read_run(run.folder).complete
    with resume_run(run.folder) as writer:
        writer.append(End(1.0))
    assert (writer.run.damage, read_run(run.folder)) == ("", writer.run)
    path.write_bytes(flipped(path.read_bytes(), 8 * path.read_bytes().rindex(b"and killed")))
    assert read_run(run.folder).damage


@pytest.mark.heavy
def test_resuming_finds_the_regression_that_damage_had_hidden(e2e):
    slow = ("--setup", "n = 10", "--new-setup", "n = 10000", "--stmt", "sum(range(n)) * 0")
    ran = e2e(*ITSELF, *slow)
    DAMAGES["a lost case"](ran.folder / "measurements.pkl")
    assert not read_run(ran.folder).cases
    healed = e2e("--resume", out=ran.folder)
    assert (healed.status, healed.verdicts, healed.run.damage) == (1, ["slower"], "")


def test_a_run_without_checksums_keeps_its_intact_records_too(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1", tmp_path / "old")
    before, whole = read_run(folder), (folder / "measurements.pkl").read_bytes()
    cut = whole.index(b"\x80\x04\x95", len(whole) // 2) + 5
    (folder / "measurements.pkl").write_bytes(whole[:cut] + b"\xff" * 20 + whole[cut + 20 :])
    assert (measured(kept := read_run(folder)), bool(kept.damage)) == (measured(before) - 1, True)


def test_a_threshold_that_no_run_can_have_is_damage(run):
    stored = json.loads((run.folder / "run.json").read_text())
    stored["settings"]["threshold"] = -2
    (run.folder / "run.json").write_text(json.dumps(stored))
    assert runner("report", run.folder).refused(2, "damaged", "threshold")


def test_opening_a_run_runs_no_code(run, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with (run.folder / "measurements.pkl").open("ab") as file:
        pickle.dump(Trap(), file, protocol=4)
    assert runner("report", run.folder).refused(2, "only plain values")
    assert not (tmp_path / "sprung").exists()


def test_only_one_process_writes_a_run(run):
    with (
        resume_run(run.folder),
        pytest.raises(UserError, match="another runner"),
        resume_run(run.folder),
    ):
        pass


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"format": 1}', "damaged"),
        (json.dumps({"format": 99}), "upgrade"),
    ],
)
def test_a_bad_manifest_is_named(run, text, words):
    (run.folder / "run.json").write_text(text)
    assert runner("report", run.folder).refused(2, words)


def test_a_folder_that_is_no_run_is_named(tmp_path):
    assert runner("report", tmp_path).refused(2, "not a run folder")
