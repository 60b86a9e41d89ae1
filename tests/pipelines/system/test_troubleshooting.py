"""Checks that each message under MESSAGES in runnel-troubleshooting(7) is in the source code.

A quoted message must be a part of one string literal, in common/ or in a tool that its subsection
names. In the quote, "..." matches any text. test_manual_output.py runs the page's console blocks.
"""

import functools
import re

import pytest

from harness import REPOSITORY, TOOLS

PAGE = REPOSITORY / "man/runnel-troubleshooting.7.md"
STALL_PREFIX = "waiting for "  # StallMonitor adds it to the description that a tool supplies.


def extract_quoted_messages():
    messages_section = PAGE.read_text().split("\n# MESSAGES\n")[1]
    for subsection in messages_section.split("\n## ")[1:]:
        heading = subsection.partition("\n")[0]
        tools = [word for word in heading.split() if word in TOOLS]
        for term in re.findall(r"^(.*)\n: ", subsection, re.MULTILINE):
            yield pytest.param(tools, term.strip("`"), id=term.strip("`"))


@functools.cache
def read_string_literals(directory):
    """Returns the string literals of the C++ files below `directory`, with adjacent ones joined."""
    literal = r'"(?:[^"\\\n]|\\.)*"'
    token_pattern = rf"//.*|'(?:[^'\\\n]|\\.)'|((?:{literal}\s*)+)"
    return [
        "".join(part[1:-1] for part in re.findall(literal, adjacent_literals))
        for path in (REPOSITORY / directory).rglob("*.[ch]pp")
        for adjacent_literals in re.findall(token_pattern, path.read_text())
        if adjacent_literals
    ]


def is_message_in_source(tools, message):
    directories = ["common", *(f"tools/{tool}" for tool in tools)]
    patterns = [
        re.compile(".*".join(map(re.escape, text.split("..."))))
        for text in (message, message.removeprefix(STALL_PREFIX))
    ]
    return any(
        pattern.search(literal)
        for directory in directories
        for literal in read_string_literals(directory)
        for pattern in patterns
    )


@pytest.mark.parametrize("tools, message", list(extract_quoted_messages()))
def test_a_quoted_message_is_in_the_source_of_its_tool(tools, message):
    assert is_message_in_source(tools, message)


def test_a_reworded_message_or_one_of_another_tool_is_not_found():
    assert is_message_in_source(["dir-tail"], "another dir-tail is using it")
    assert not is_message_in_source(["dir-tail"], "another dir-tail is holding it")
    assert not is_message_in_source(["ev-spool"], "another dir-tail is using it")
