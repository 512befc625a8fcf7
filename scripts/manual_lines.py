"""Find the command lines in a page of the manual, run them, and find its quoted output in what they print."""

import re
import shlex
from dataclasses import dataclass

from click.testing import CliRunner

from segclust.cli import cli

EXAMPLE = re.compile(r"^```sh\n(?P<lines>.*?)^```\n(?:\n```text\n(?P<quoted>.*?)^```\n)?", re.MULTILINE | re.DOTALL)
NUMBER = r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?!\w)"


@dataclass(frozen=True)
class Example:
    commands: list[list[str]]  # the words after `segclust`
    quoted: str  # some of the lines that they print, which may be cut short


def examples(page):
    found = []
    for block in EXAMPLE.finditer(page):
        lines = [shlex.split(line, comments=True) for line in block["lines"].replace("\\\n", "").splitlines()]
        programs = [words[1:] if words[0].endswith("with_env.sh") else words for words in lines if words]
        if commands := [words[1:] for words in programs if words[0] == "segclust"]:
            found.append(Example(commands, block["quoted"] or ""))
    return found


def run(words):
    """What a command prints, in this process."""
    result = CliRunner().invoke(cli, words, prog_name="segclust", catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"segclust {shlex.join(words)} failed:\n{result.output}")
    return result.output


def numbers(line):
    return [float(number.replace(",", "")) for number in re.findall(NUMBER, line)]


def as_printed(quoted, printed):
    """The quoted lines with the figures that were printed. Their words must be there, in the same order."""
    remaining, lines = iter(printed.splitlines()), []
    for line in quoted.splitlines():
        words = (r"\s+".join(map(re.escape, re.split(r"\s+", part))) for part in re.split(NUMBER, line))
        pattern = re.compile(NUMBER.join(words))
        match = next(filter(None, map(pattern.match, remaining)), None)
        if match is None:
            raise RuntimeError(f"no line like {line!r} in:\n{printed}")
        lines.append(match[0] + "\n")
    return "".join(lines)
