import sys

import pytest

from clearwood._text import shell_word


@pytest.mark.parametrize(
    ("platform", "text", "typed"),
    [
        ("linux", "my model.cw", "'my model.cw'"),
        ("darwin", "out/model.cw", "out/model.cw"),
        ("win32", r"C:\out\model.cw", r"C:\out\model.cw"),
        ("win32", 'R&D "2"', '"R&D ""2"""'),
    ],
)
def test_a_suggested_command_is_quoted_for_the_systems_shell(monkeypatch, platform, text, typed):
    monkeypatch.setattr(sys, "platform", platform)
    assert shell_word(text) == typed
