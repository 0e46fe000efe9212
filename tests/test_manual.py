"""The manual's links and examples. test_install.py follows the README and the tutorial."""

import re

import pytest

from tests.support.manual import FENCED, PAGES, ROOT, code_blocks, shows
from tests.support.speech import one_turn
from vap_edge import Pipeline


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The relative ones, as (file, anchor)."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def test_the_tutorial_s_program_is_the_example_kiosk():
    (program,) = code_blocks(ROOT / "docs/tutorial.md", "python")
    assert (ROOT / "examples/kiosk.py").read_text().partition('"""\n\n')[2] == program


def test_the_pipeline_example_prints_the_dialogue_s_turns(capsys, monkeypatch):
    (program,) = (code for code in code_blocks(ROOT / "docs/integration.md", "python") if ".push(" in code)
    monkeypatch.chdir(ROOT)
    exec(program, {})
    assert "take_turn" in capsys.readouterr().out


def test_the_example_of_a_recogniser_in_one_s_own_process_gets_an_utterance():
    (program,) = (code for code in code_blocks(ROOT / "docs/words.md", "python") if "def hear(" in code)
    exec(program, defined := {})
    speech, messages = one_turn(), []
    with Pipeline() as pipeline:
        for start in range(0, len(speech), 640):
            messages += defined["hear"](pipeline, speech[start : start + 640], lambda _: "To the airport.")
    assert [message.text for message in messages if message.type == "utterance"] == ["To the airport."]


def test_shown_output_must_have_been_printed_and_in_that_order():
    printed = "ready on /a/b\ntook  1.25 s\ndone\n"
    assert shows(printed, "ready on ...\n...\ntook 3 s\n")
    assert not shows(printed, "done\nready on ...\n")
    assert not shows(printed, "ready\n")
