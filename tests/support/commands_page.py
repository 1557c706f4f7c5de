"""Writes docs/commands.md from the commands themselves: python -m tests.support.commands_page"""

import inspect
from pathlib import Path

import click

from harnessgit.cli.app import GROUPS, app

PAGE = Path(__file__).parents[2] / "docs/commands.md"
START = "<!-- The rest is written by `python -m tests.support.commands_page`. -->\n"


def section(command):
    context = click.Context(command, info_name=command.name, parent=click.Context(app))
    arguments = " ".join(command.collect_usage_pieces(context)[1:])
    lines = [f"\n### `{f'{command.name} {arguments}'.strip()}`\n", inspect.cleandoc(command.help).strip()]
    options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
    if rows := [(one.get_help_record(context)[0], one.help) for one in options if one.name != "as_json"]:
        lines += ["\n| Flag | Meaning |", "|---|---|"]
        lines += [f"| `{flag.replace('|', chr(92) + '|')}` | {meaning} |" for flag, meaning in rows]
    return "\n".join(lines) + "\n"


def page():
    groups = (f"\n## {title}\n{''.join(map(section, commands))}" for title, commands in GROUPS.items())
    return PAGE.read_text(encoding="utf-8").partition(START)[0] + START + "".join(groups)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
