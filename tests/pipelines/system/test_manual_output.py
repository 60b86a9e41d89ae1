"""Runs the `console` blocks of the README and the manual, and compares the output that they show.

All blocks of a page run in order, in one shell, in an empty directory. A command starts with "$ ",
and continues after a line that ends in a backslash, and through a here-document. The other lines
are stdout and stderr together, as on a terminal. In them "..." matches any text within one line.
A command must exit with status 0, unless the next one prints $?.

The addresses, topics and groups of a page are replaced by those of the local services, and are
restored in the output.
"""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import REPOSITORY, TOOLS, wait_until
from network import find_free_ports
from real_services import make_unique_name

COMMAND_PATTERN = re.compile(
    r"^\$ (?P<command>.*<<'EOF'.*\n(?:.*\n)*?EOF\n|(?:.*\\\n)*.*\n)(?P<output>(?:(?!\$ ).*\n)*)",
    re.MULTILINE,
)
# On a busy machine, any service may be slow enough for these messages.
STALL_MESSAGE_PATTERN = re.compile(
    r"^[\w-]+: (warning: waiting for .*s so far\)|after \d+s, no longer waiting for .*)\n",
    re.MULTILINE,
)
LISTEN_PORTS = ["5240", "5514"]


class Step(NamedTuple):
    command: str
    output: str


def extract_steps(path):
    blocks = re.findall(r"^ *```console\n(.*?)^ *```", path.read_text(), re.MULTILINE | re.DOTALL)
    return [
        Step(**match.groupdict())
        for block in blocks
        for match in COMMAND_PATTERN.finditer(textwrap.dedent(block))
    ]


PAGES = [
    path
    for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("man/*.md"))]
    if extract_steps(path)
]


def build_replacements(script, request):
    """Returns the local value for each address, topic and group that `script` contains."""
    replacements = dict(zip(LISTEN_PORTS, map(str, find_free_ports(len(LISTEN_PORTS)))))
    if "kafka:9092" in script:
        replacements["kafka:9092"] = request.getfixturevalue("kafka").address
        for name in re.findall(r"kafka-(?:get|put) [^|\n]*?-t ([\w-]+)", script):
            replacements[name] = make_unique_name()
        for name in re.findall(r" -G ([\w-]+)", script):
            replacements[name] = make_unique_name()
    if "cache:6379" in script:
        replacements["cache:6379"] = f"127.0.0.1:{request.getfixturevalue('redis').port}"
    if "webhdfs://nn:9870" in script:
        hdfs = request.getfixturevalue("hdfs")
        replacements["webhdfs://nn:9870"] = hdfs.build_url(f"/{make_unique_name()}")
    return replacements


def replace_words(text, replacements):
    pattern = rf"(?<![\w-])(?:{'|'.join(map(re.escape, replacements))})(?![\w-])"
    return re.sub(pattern, lambda match: replacements[match[0]], text)


def compile_output_pattern(output):
    lines = (".*".join(map(re.escape, line.rstrip().split("..."))) for line in output.splitlines())
    return re.compile("".join(f"{line} *\n" for line in lines))


class Shell:
    """A bash that runs one command at a time, and appends all output to one file."""

    def __init__(self, start_job, directory, replacements):
        self._replacements = replacements
        self._output_path = directory / "output"
        self._output_path.touch()
        self._matched_size = 0
        self._job = start_job(f"mkdir page; cd page; exec bash 3>&1 >> {self._output_path} 2>&1")

    def run_command(self, command):
        """Returns the exit status of `command`, and leaves it in $? for the next one."""
        self._job.write_stdin(
            f"{{ {replace_words(command, self._replacements)}}} < /dev/null 3>&-\n"
            "last_status=$?; echo $last_status >&3; (exit $last_status)\n"
        )
        return int(self._job.read_line())

    def read_unmatched_output(self):
        original_by_local = {local: original for original, local in self._replacements.items()}
        output = STALL_MESSAGE_PATTERN.sub("", self._output_path.read_text())
        return replace_words(output, original_by_local)[self._matched_size:]

    def expect_output(self, step):
        """Waits for the output of `step`, which a command in the background may write later."""
        pattern = compile_output_pattern(step.output)
        wait_until(
            lambda: self.read_unmatched_output().count("\n") >= step.output.count("\n"),
            f"the output of: {step.command}",
        )
        actual = self.read_unmatched_output()
        match = pattern.match(actual)
        assert match, f"$ {step.command}expected:\n{step.output}actual:\n{actual}"
        self._matched_size += match.end()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_commands_of_a_page_print_the_output_that_it_shows(page, request, start_job):
    steps = extract_steps(page)
    script = "".join(step.command for step in steps)
    shell = Shell(start_job, Path.cwd(), build_replacements(script, request))
    for step, next_step in zip(steps, [*steps[1:], Step("", "")]):
        status = shell.run_command(step.command)
        assert status == 0 or "$?" in next_step.command, (step, shell.read_unmatched_output())
        shell.expect_output(step)
    shell.run_command("wait\n")
    assert shell.read_unmatched_output() == ""


@pytest.mark.parametrize("tool", TOOLS)
def test_the_page_of_a_tool_shows_a_command_with_its_output(tool):
    steps = extract_steps(REPOSITORY / f"man/{tool}.1.md")
    assert any(tool in step.command for step in steps)
    assert any(step.output for step in steps)
