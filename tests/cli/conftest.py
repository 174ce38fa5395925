from types import SimpleNamespace

import pytest

from svmkit.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*words, status=0):
        with pytest.raises(SystemExit) as stop:
            main(
                [
                    part
                    for word in words
                    for part in (word.split() if isinstance(word, str) else [str(word)])
                ]
            )
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
