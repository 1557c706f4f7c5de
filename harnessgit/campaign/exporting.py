"""`export`: a candidate's trials, or the imported runs, in other tools' formats. Sealed ones stay."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from harnessgit.campaign.details import Run
from harnessgit.campaign.imported import Selection
from harnessgit.campaign.views import View
from harnessgit.errors import InputError
from harnessgit.interop import atif, result_files


class Exported(View, frozen=True, kw_only=True):
    candidate: str
    format: str
    output: str
    traces: int
    sealed: int  # that were left out


def export(chosen: Selection, format: str, output: Path, agent: str) -> Exported:
    if not chosen.count:
        raise InputError(
            f"{chosen.name} has no trial of a dev or val task", hint="`harnessgit eval` runs them."
        )
    suffix = output.suffix.lower()
    if format == "atif" and suffix not in (".json", ".jsonl"):
        output.mkdir(parents=True, exist_ok=True)
        for run in chosen.runs:
            name = re.sub(r"[^\w-]+", "_", run.trace.task, flags=re.ASCII)[:60]
            text = msgspec.json.format(_trajectory(chosen, run, agent))
            (output / f"{name}-{run.repeat}-{run.hash[:12]}.json").write_text(f"{text}\n", encoding="utf-8")
    elif format == "atif" and suffix == ".json" and chosen.count > 1:
        raise InputError(
            f"an ATIF file holds one run, and {chosen.name} has {chosen.count:,}",
            hint="Name a folder or a .jsonl file, or choose one with --task.",
        )
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("w", encoding="utf-8", newline="") as file:
            file.writelines(_texts(chosen, format, agent))
    return Exported(
        candidate=chosen.name, format=format, output=str(output), traces=chosen.count, sealed=chosen.sealed
    )


def _texts(chosen: Selection, format: str, agent: str) -> Iterator[str]:
    results = (result_files.Result(run.trace, run.split, run.repeat, run.usd) for run in chosen.runs)
    if format == "atif":
        yield from (f"{_trajectory(chosen, run, agent)}\n" for run in chosen.runs)
    elif format == "csv":
        yield from result_files.csv_lines(chosen.name, results)
    else:
        yield result_files.junit_text(chosen.name, results, chosen.top)


def _trajectory(chosen: Selection, run: Run, agent: str) -> str:
    return msgspec.json.encode(atif.write_trajectory(run.trace, run.hash, agent, chosen.name)).decode()
