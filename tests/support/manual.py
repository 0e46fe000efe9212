"""Reading the manual's pages: their code, their commands and what those are said to print."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def code_blocks(page, language):
    return [code for kind, code in FENCED.findall(page.read_text()) if kind == language]


def commands(page):
    """Each line of the `sh` blocks, with the `text` block that comes next, if any, for what it prints."""
    found = []
    for kind, code in FENCED.findall(page.read_text()):
        if kind == "sh":
            found += [(line, "") for line in code.replace("\\\n", "").splitlines() if line]
        elif kind == "text":
            found[-1] = (found[-1][0], code)
    return found


def shows(printed, shown):
    """Whether each shown line was printed, in that order. `...` stands for anything, and a number for any."""

    def plain(line):
        return " ".join(re.sub(r"\d+(\.\d+)?", "0", line).split())

    remaining = map(plain, printed.splitlines())
    wanted = (plain(line) for line in shown.splitlines() if line.strip(". "))
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in wanted)
    return all(any(re.fullmatch(pattern, line) for line in remaining) for pattern in patterns)
