import json
import os
import pickle
import random
import shutil

import pytest

from runner.analysis.errors import UserError
from runner.analysis.reports.summary import Summary
from runner.analysis.runs.records import Note
from runner.analysis.runs.run_folder import read_run, resume_run
from tests.analysis.made_up import case, made_up_run
from tests.support import ROOT, runner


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
    assert "is damaged" in Summary(kept).notes[0]
    assert path.read_bytes().startswith(damaged)


def measured(run):
    return sum(map(len, run.measurements.values()))


def test_every_flipped_bit_is_noticed_and_changes_no_value(run):
    path, rng = run.folder / "measurements.pkl", random.Random(0)
    whole = path.read_bytes()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        kept = read_run(run.folder)
        assert kept.damage or not kept.complete
        for case_id, taken in kept.measurements.items():
            assert all(each in run.measurements[case_id] for each in taken)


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
