"""Whatever a name holds, it reaches the terminal as plain text."""

import argparse
import errno
import logging
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import assert_refused, run
from vap_edge.cli.entry import run_command
from vap_edge.errors import printable
from vap_edge.logs import OneLineFormatter


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_one_line_of_utf_8_with_no_control_code(text):
    shown = printable(text).encode().decode()
    assert not any(letter < " " or "\x7f" <= letter <= "\x9f" for letter in shown)


def test_ordinary_names_are_left_alone():
    name = "Zoë 砍 👨\u200d💻 می\u200cخواهم"  # noqa: RUF001
    assert printable(name) == name


def test_a_speaker_s_name_in_an_error(tmp_path):
    (tmp_path / "a.rttm").write_text("SPEAKER a 1 0 1 <NA> <NA> \x1b[2Jann")
    assert_refused(run("vap_edge", "spedo", "predict", tmp_path / "a.rttm", "--agent", "x"), "\\x1b[2Jann")


def test_a_name_in_the_log():
    record = logging.makeLogRecord({"msg": "%s is silent", "args": ("\x1b[2J\nann",)})
    assert OneLineFormatter().format(record) == "\\x1b[2J ann is silent"


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (
            OSError(errno.EMFILE, "Too many open files", "/a/module.py"),
            "error: Too many open files: raise the",
        ),
        (
            UnicodeEncodeError("utf-8", os.fsdecode(b"caf\xe9"), 3, 4, ""),
            "'caf\\xe9' can't be written as utf-8",
        ),
    ],
)
def test_a_failure_is_put_down_to_its_cause(capsys, error, words):
    def fail(_):
        raise error

    parser = argparse.ArgumentParser()
    parser.set_defaults(run=fail)
    assert run_command(parser, []) == 1
    assert words in capsys.readouterr().err
