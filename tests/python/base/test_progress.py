import sys

import pytest

from gna.base import progress


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "shown"), [(True, 0, True), (False, 0, False), (True, 60, False)]
)
def test_progress_shows_on_a_terminal_for_long_work(
    terminal, quiet_seconds, shown, monkeypatch, capsys
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    with progress.progress_bar(True, "fit", "steps") as show:
        show(3, status="chi2 = 9")
    written = capsys.readouterr().err
    assert all(text in written for text in ("fit", "3 steps", "chi2 = 9")) == shown
