import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from clearwood import _archive
from clearwood.cli import main
from clearwood.zoo.common import generated

SMALL = ("--set", "width=4", "--set", "batch_size=8")


@pytest.fixture
def zoo(tmp_path, monkeypatch, capsys):
    """zoo(*arguments): the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["clearwood", "zoo", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_without_data_it_says_so_and_json_is_one_object(zoo):
    status, out, err = zoo("rnn", *SMALL, "--set", "steps=3", "--json")
    result = json.loads(out)
    assert (status, result["steps"], set(result["metrics"])) == (0, 3, {"loss", "baseline"})
    assert "zoo-rnn/samples.txt" in result["files"]
    assert all(Path(path).stat().st_size for path in result["files"])
    assert "No data was given, so this is a generated story" in err
    status, out, _ = zoo("apply", "zoo-rnn", "--set", "prompt=The ", "--set", "characters=9")
    assert (status, out[:4], len(out)) == (0, "The ", 14)
    assert "trained model can change" in zoo("apply", "zoo-rnn", "--set", "width=9")[2]


def test_a_folder_of_images_is_learnt_and_what_was_skipped_is_listed(zoo):
    for index, image in enumerate(generated.digits(40)["x"]):
        Path(f"set/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"set/{index % 2}/{index}.png")
    Path("set/0/notes.txt").touch()
    status, out, err = zoo("cnn", "--data", "set", *SMALL, "--set", "epochs=2", "--out", "run")
    assert (status, out[:19]) == (0, "After 8 steps: loss")
    assert "Warning: Skipped 1 file:\n  set/0/notes.txt: not a known kind of image" in err
    assert Path("run/skipped.txt").read_text().startswith("set/0/notes.txt")
    status, out, _ = zoo("apply", "run/model.cw", "set/1/1.png", "set/0/2.png")
    assert [line.split(",")[0] for line in out.split()] == ["input", "set/1/1.png", "set/0/2.png"]


def test_a_table_chooses_the_classifier_and_takes_the_reading_options(zoo):
    rows = [f"{word}é;{label}" for word, label in zip(*generated.words(60), strict=True)]
    Path("words.csv").write_text("\n".join(["word;kind", *rows]), "cp1252")
    command = ("rnn", "--data", "words.csv", *SMALL, "--set", "steps=2", "--json")
    assert "--encoding" in zoo(*command)[2]
    assert "accuracy" in json.loads(zoo(*command, "--encoding", "cp1252")[1])["metrics"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cnnn", "Did you mean 'cnn'?"),
        ("cnn photos", "Put --data before 'photos'"),
        ("cnn --data nowhere", "nowhere: No such file"),
        ("cnn --minutes 0", "minutes must be None or a number above 0"),
        ("cnn --set epoch=3", "Did you mean 'epochs'?"),
        ("cnn --sheet 2", "'sheet' does not apply"),
        ("cnn --seed -1", "seed must be"),
        ("apply", "clearwood zoo apply MODEL"),
        ("apply .", "model.cw: No such file"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing_behind(zoo, arguments, message):
    status, out, err = zoo(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(Path().iterdir())


def test_the_settings_are_listed(zoo):
    out = zoo("rnn", "--set", "help")[1]
    assert "temperature=0.8" in out
    assert "target=None" in out


def test_a_run_goes_on_after_ctrl_c_and_after_a_kill(zoo):
    command = ["rnn", *SMALL, "--set", "length=4", "--set", "steps=600"]
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from clearwood.zoo import training; training.CHECKPOINT_SECONDS = 0;"
        "training._WORK_PER_SAVE = 0; from clearwood.cli import main; main()"
    )

    def saved_step():
        path = Path("zoo-rnn/checkpoint.cw")
        return _archive.read(path, "zoo checkpoint")["step"] if path.exists() else 0

    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        goal = saved_step() + 10
        arguments = [sys.executable, "-c", program, "zoo", *command, "--resume"]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as child:
            while child.poll() is None and saved_step() < goal:
                time.sleep(0.01)
            child.send_signal(stop)
            err = child.communicate()[1]
        assert child.returncode == status
        assert ("with --resume" in err) == (stop == signal.SIGINT)
    assert f"Resuming at step {saved_step()} of 600." in zoo(*command, "--resume")[2]
    zoo(*command, "--out", "unbroken")
    assert Path("zoo-rnn/model.cw").read_bytes() == Path("unbroken/model.cw").read_bytes()
