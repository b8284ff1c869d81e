import pytest

from fedlib.cli import main
from fedlib.experiments import failures
from fedlib.experiments.results import Job, Outcome, read_results


def test_run_writes_a_result_file_and_shows_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(failures, "jobs", lambda: [Job("toy", 0), Job("toy", 1)])
    monkeypatch.setattr(failures, "perform", lambda job, earlier: Outcome({"alone": [job.seed]}))
    assert main(["run", "failures", "--results", str(tmp_path / "new")]) == 0
    results = read_results(tmp_path / "new" / "failures.json")
    assert results.scores("toy", "alone").tolist() == [[0], [1]]
    assert "2/2" in capsys.readouterr().err


def test_an_unknown_experiment_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit):
        main(["run", "imagenet"])
    assert "natural" in capsys.readouterr().err


def test_a_file_is_refused_as_the_folder_of_results(tmp_path, capsys):
    (tmp_path / "a.json").touch()
    assert main(["run", "failures", "--results", str(tmp_path / "a.json")]) == 2
    assert "is a file; name a folder" in capsys.readouterr().err
