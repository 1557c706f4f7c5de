"""harnessgit.toml: its schema, and the loader that checks a file against it."""

import difflib
import math
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import tomli
from msgspec import Meta

from harnessgit.errors import InputError
from harnessgit.records import Goal

FILE_NAME = "harnessgit.toml"
MAX_BYTES = 1_000_000
MARGIN = 0.02

Words = tuple[str, ...]
Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]
Span = Annotated[float, Meta(gt=0, le=1e7)]
EntryPoint = Annotated[str, Meta(pattern=r"^[\w./-]+:[\w.]+$")]


def doc(text: str) -> Meta:
    return Meta(description=text)


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Harness(Table, frozen=True, kw_only=True):
    edit: Annotated[
        Words, Meta(min_length=1), doc("All that a candidate may change: globs, or `file::symbol`.")
    ]
    entry: Annotated[EntryPoint | None, doc("`module:function`, called with the input; sync or async.")] = (
        None
    )
    command: Annotated[
        Words,
        doc("Or any program: input on stdin; its answer in the file `$HARNESSGIT_OUTPUT`, else stdout."),
    ] = ()
    setup: Annotated[Words, doc("A command run once for each candidate. Its trials see what it wrote.")] = ()
    check: Annotated[Words, doc("Your own tests, as a command that a candidate must pass.")] = ()
    model: Annotated[str | None, doc("A model that the gateway swaps in for the one that is asked for.")] = (
        None
    )
    models: Annotated[Words, doc("Models that candidates may call, besides those that the base calls.")] = ()

    def __post_init__(self) -> None:
        if self.entry and self.command:
            raise ValueError("takes entry or command, not both")


class Tasks(Table, frozen=True, kw_only=True):
    path: Annotated[
        str | dict[Literal["dev", "val", "test"], str],
        doc(
            "A CSV, TSV, JSON Lines or JSON file, or a table with a file for each of `dev`, `val` and `test`."
        ),
    ]
    input: Annotated[str | Words, doc("The input's column, or several, which arrive as a mapping.")] = "input"
    expected: Annotated[str, doc("The column with the right answer.")] = "expected"
    shares: Annotated[tuple[Amount, Amount, Amount], doc("The shares of dev, val and test.")] = (30, 30, 40)
    hide: Annotated[Words, doc("Globs of other files that hold answers.")] = ()

    def __post_init__(self) -> None:
        if not 0 < sum(self.shares) < math.inf:
            raise ValueError("shares must add up to more than 0")

    @property
    def paths(self) -> Words:
        return (self.path,) if isinstance(self.path, str) else tuple(self.path.values())


class Grader(Table, frozen=True, kw_only=True):
    kind: Annotated[
        Literal["exact", "contains", "regex", "number", "python", "command", "runner", "judge"],
        doc("How an output is scored."),
    ] = "exact"
    entry: Annotated[EntryPoint | None, doc("`module:function`, for `python` and `runner`.")] = None
    command: Annotated[Words, doc("The program, for `command` and `runner`.")] = ()
    files: Annotated[
        Words, doc("Globs of the grader's other files. They are hidden and pinned with it.")
    ] = ()
    range: Annotated[tuple[float, float], doc("The lowest and highest score. `inf` is allowed.")] = (0, 1)
    failed_score: Annotated[
        float | None, doc("The score of a failed trial, where the range has no lowest one.")
    ] = None
    ignore_case: Annotated[bool, doc("For `exact`, `contains` and `regex`.")] = False
    tolerance: Annotated[Amount, doc("For `number`: the relative error that still passes.")] = 1e-6
    provider: Annotated[
        Literal["anthropic", "openai"] | None, doc("For `judge`: whose protocol and key.")
    ] = None
    model: Annotated[str | None, doc("For `judge`: the model. There is no default.")] = None
    base_url: Annotated[str | None, doc("For `judge`: another server that speaks the same protocol.")] = None
    instructions: Annotated[str, doc("For `judge`: what you want of an answer.")] = ""
    max_tokens: Annotated[Count, doc("For `judge`: the most tokens in one reply.")] = 4000
    audit: Annotated[
        Literal["exact", "contains", "regex", "number"],
        doc("For `judge`: how an output is checked against a label, on the tasks that have one."),
    ] = "contains"

    def __post_init__(self) -> None:
        if not self.range[0] < self.range[1]:
            raise ValueError("range must go from a lower score to a higher one")
        if math.isinf(self.range[0]) != (self.failed_score is not None):
            raise ValueError("failed_score is needed when, and only when, range starts at -inf")
        given = [key for key in ("entry", "command") if getattr(self, key)]
        needs = {"python": ["entry"], "command": ["command"], "runner": ["entry", "command"]}.get(self.kind)
        if needs and (len(given) != 1 or given[0] not in needs):
            raise ValueError(f'kind = "{self.kind}" needs {" or ".join(needs)}, and only that')
        if not needs and given:
            raise ValueError(f'kind = "{self.kind}" takes no {given[0]}; choose python, command or runner')
        if not needs and self.range != (0, 1):
            raise ValueError(f'kind = "{self.kind}" scores 0 or 1, so range must be [0, 1]')
        if self.kind == "judge" and not (self.provider and self.model):
            raise ValueError('kind = "judge" needs model, and provider = "anthropic" or "openai"')
        if self.kind != "judge" and (self.provider or self.model or self.base_url or self.instructions):
            raise ValueError('provider, model, base_url and instructions are for kind = "judge"')

    @property
    def judge(self) -> str:
        """The model that gives the scores, if one does."""
        return f"{self.provider}:{self.model}" if self.kind == "judge" else ""

    @property
    def by_label(self) -> "Grader":
        """The grader that audits a judge. Any other is its own."""
        return (
            Grader(kind=self.audit, ignore_case=self.ignore_case, tolerance=self.tolerance)
            if self.judge
            else self
        )

    @property
    def lowest(self) -> float:
        return self.range[0] if self.failed_score is None else self.failed_score

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The range, or None if scores have none."""
        return self.range if math.isfinite(self.range[1] - self.range[0]) else None


class Proposer(Table, frozen=True, kw_only=True):
    kind: Annotated[
        Literal["anthropic", "openai", "command", "operators", "manual", "self"] | None,
        doc("What writes the edits. There is no default, so money goes only where you chose."),
    ] = None
    model: Annotated[str | None, doc("The model, for `anthropic` and `openai`.")] = None
    base_url: Annotated[str | None, doc("Another server that speaks the same protocol.")] = None
    command: Annotated[Words, doc("For `command`: a program that edits the folder that it runs in.")] = ()
    examples: Annotated[
        str | None, doc("A JSON Lines file of `input` and `expected`, to which dev tasks may be added.")
    ] = None
    instructions: Annotated[str, doc("Your own guidance, added to every brief.")] = ""
    turns: Annotated[Count, doc("The most model calls for one proposal.")] = 30
    max_tokens: Annotated[Count, doc("The most tokens in one reply.")] = 16_000
    timeout: Annotated[Span, doc("Seconds for one proposal.")] = 1200

    def __post_init__(self) -> None:
        if self.kind == "command" and not self.command:
            raise ValueError('kind = "command" needs command')


class Search(Table, frozen=True, kw_only=True):
    strategy: Annotated[
        str, doc("A [strategy](strategies.md), `module:name` for your own, or several with commas between.")
    ] = "race"
    settings: Annotated[
        dict[str, dict[str, Any]], doc("By strategy, as in `[search.settings.gepa]` and `minibatch = 10`.")
    ] = {}
    provider: Annotated[
        Literal["anthropic", "openai"] | None,
        doc("Whose model a strategy asks, to label, criticise or judge. Unset: the proposer's."),
    ] = None
    model: Annotated[str | None, doc("That model.")] = None
    base_url: Annotated[str | None, doc("Another server that speaks the same protocol.")] = None
    goal: Annotated[Goal, doc("`cost` seeks the same quality for less, by a search of its own.")] = "quality"
    margin: Annotated[Span, doc("For `cost`: the mean score that may be lost, in the grader's units.")] = (
        MARGIN
    )

    def __post_init__(self) -> None:
        if self.goal != "cost" and self.margin != MARGIN:
            raise ValueError('margin is for goal = "cost"')
        if len(set(self.names)) < len(self.names) or not all(self.names):
            raise ValueError("strategy must name each strategy once, with commas between them")
        if bool(self.provider) != bool(self.model) or (self.base_url and not self.model):
            raise ValueError('a model of its own needs model, and provider = "anthropic" or "openai"')

    @property
    def chosen(self) -> str:
        """The strategy that runs."""
        return "thrift" if self.goal == "cost" else self.strategy

    @property
    def names(self) -> list[str]:
        return [name.strip() for name in self.chosen.split(",")]

    @property
    def files(self) -> list[str]:
        """Where the user's own strategies would be."""
        return [path for path in map(strategy_file, self.names) if path]

    @property
    def may_lose(self) -> float:
        return self.margin if self.goal == "cost" else 0.0


class Gates(Table, frozen=True, kw_only=True):
    must_pass: Annotated[
        Words, doc("Ids or tags of tasks on which the finalist must get the top score.")
    ] = ()
    max_broken: Annotated[Amount | None, doc("The share of tasks that may break, such as `0.05`.")] = None
    max_cost_increase: Annotated[float | None, doc("How much the cost of a task may grow: `0.2` is 20%.")] = (
        None
    )
    max_latency_increase: Annotated[float | None, doc("How much the time of a task may grow.")] = None
    allow_imports: Annotated[Words, doc("Network or process modules that a candidate may newly import.")] = ()
    allow_pasted: Annotated[bool, doc("Let a candidate quote dev tasks outside the `examples` file.")] = False


class Budget(Table, frozen=True, kw_only=True):
    candidates: Annotated[Count, doc("Proposals, failed ones too.")] = 30
    trials: Annotated[Count | None, doc("Runs of the harness, void ones and the sealed test's too.")] = None
    usd: Annotated[Amount, doc("Dollars that harnessgit sees spent, on trials and on the proposer.")] = 10
    minutes: Annotated[Span | None, doc("Running time, over all resumes.")] = None


class Run(Table, frozen=True, kw_only=True):
    workers: Annotated[int, Meta(ge=1, le=256), doc("Trials that run at once.")] = 4
    timeout: Annotated[Span, doc("Seconds for one trial.")] = 600
    sandbox: Annotated[Literal["auto", "process", "bubblewrap", "docker"], doc("What confines a trial.")] = (
        "auto"
    )
    image: Annotated[str | None, doc("The Docker image to run in.")] = None
    dockerfile: Annotated[str | None, doc("Or a Dockerfile to build it from.")] = None
    network: Annotated[bool, doc("`false` leaves a trial only the gateway.")] = True
    memory_mb: Annotated[Count, doc("The memory that one trial may use.")] = 4096
    processes: Annotated[Count, doc("The processes that one trial may have at once.")] = 256
    mounts: Annotated[Words, doc("Untracked paths that the harness needs, at the same place.")] = ()
    env: Annotated[
        Words, doc("Variables to pass on, as `NAME` or `NAME=value`. They are masked in traces.")
    ] = ()
    env_file: Annotated[str | None, doc("A dotenv file with more of them.")] = None
    python: Annotated[
        str | None,
        doc("The harness's interpreter: else the active environment, `.venv`, or harnessgit's own."),
    ] = None
    repeats: Annotated[
        Count | Literal["auto"], doc("Trials for each task in the sealed test and in comparisons.")
    ] = "auto"
    isolate: Annotated[
        Literal["trial", "candidate"], doc("`candidate` keeps state that is slow to load between trials.")
    ] = "trial"
    replay: Annotated[bool, doc("Reuse the parent's model replies where a request is the same.")] = True
    seed: Annotated[int | None, doc("Seeds the search. Unset, each campaign draws one.")] = None
    usd_per_trial: Annotated[Amount | None, doc("What a trial costs beyond the calls that are seen.")] = None

    def __post_init__(self) -> None:
        if self.image and self.dockerfile:
            raise ValueError("takes image or dockerfile, not both")
        if self.sandbox == "docker" and not (self.image or self.dockerfile):
            raise ValueError('sandbox = "docker" needs image or dockerfile')


class Price(Table, frozen=True, kw_only=True):
    input: Annotated[Amount, doc("Dollars for a million input tokens.")]
    output: Annotated[Amount, doc("Dollars for a million output tokens.")]
    cache_read: Annotated[Amount | None, doc("For tokens read from the cache. Unset: as `input`.")] = None
    cache_write: Annotated[Amount | None, doc("For tokens written to the cache. Unset: as `input`.")] = None


class Config(Table, frozen=True, kw_only=True):
    harness: Harness
    tasks: Tasks
    grader: Grader = Grader()
    proposer: Proposer = Proposer()
    search: Search = Search()
    gates: Gates = Gates()
    budget: Budget = Budget()
    run: Run = Run()
    prices: dict[str, Price] = {}

    def __post_init__(self) -> None:
        if not (self.harness.entry or self.harness.command or self.grader.kind == "runner"):
            raise ValueError("[harness] needs entry or command")


def find_config(start: Path, top: Path) -> Path | None:
    """The nearest config file, from a folder up to the top of its repo."""
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).is_file():
            return folder / FILE_NAME
        if folder == top:
            break
    return None


def parse_config(data: bytes) -> Config:
    if len(data) > MAX_BYTES:
        raise InputError(f"{FILE_NAME} is larger than {MAX_BYTES:,} bytes")
    try:
        tables = tomli.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{FILE_NAME} is not UTF-8: {error}", hint="Save it as UTF-8.") from None
    except tomli.TOMLDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1][:200]  # escaped, since the fault may be invisible
        raise InputError(f"{FILE_NAME} is not valid TOML: {error}", hint=f"That line is {line!a}.") from None
    except RecursionError as error:
        raise InputError(f"{FILE_NAME} is not valid TOML: {error}") from None
    return check_config(tables)


def check_config(tables: dict[str, Any]) -> Config:
    _check_keys(tables, msgspec.inspect.type_info(Config), "")
    try:
        return msgspec.convert(tables, Config)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        table, _, key = place.rstrip("`").partition(".")
        if "matching regex" in problem:
            problem = 'must look like "module:function"'
        where = f"[{table}] {key}".rstrip() + ": " if table else ""
        raise InputError(f"{FILE_NAME}: {where}{problem}", hint="docs/config.md lists every key.") from None


def strategy_file(name: str) -> str | None:
    """For `module:name`."""
    module, colon, _ = name.partition(":")
    return f"{module.removesuffix('.py').replace('.', '/')}.py" if colon else None


def override(config: Config, table: str, **values: Any) -> Config:
    """The config with some keys of one table changed. A value of None changes nothing."""
    given = {key: value for key, value in values.items() if value is not None}
    tables = msgspec.to_builtins(config)
    return check_config({**tables, table: {**tables[table], **given}}) if given else config


def _check_keys(value: Any, schema: msgspec.inspect.Type, place: str) -> None:
    """Catch the common slips first, since here there is enough context to suggest the cure."""
    match schema, value:
        case msgspec.inspect.Metadata(type=inner), _:
            _check_keys(value, inner, place)
        case msgspec.inspect.UnionType(types=(inner, msgspec.inspect.NoneType())), _:
            _check_keys(value, inner, place)
        case msgspec.inspect.StructType(fields=fields), dict():
            known = {field.name: field.type for field in fields}
            for key, item in value.items():
                if key not in known:
                    where = f" in {place}" if place else ""
                    raise InputError(
                        f"{FILE_NAME}: unknown key {key!r}{where}", hint=_suggest_key(key, known)
                    )
                _check_keys(item, known[key], f"{place} {key}" if place else f"[{key}]")
        case msgspec.inspect.DictType(value_type=inner), dict():
            for key, item in value.items():
                _check_keys(item, inner, f"{place} {key}")
        case msgspec.inspect.LiteralType(values=choices), str() if value not in choices:
            raise InputError(f"{FILE_NAME}: {place} cannot be {value!r}", hint=suggest(value, choices))
        case msgspec.inspect.VarTupleType(), str():
            example = shlex.split(value.replace("'", "").replace('"', ""))
            raise InputError(
                f"{FILE_NAME}: {place} must be a list", hint=f"Write {msgspec.json.encode(example).decode()}."
            )


def _suggest_key(key: str, known: dict[str, Any]) -> str:
    for table in msgspec.structs.fields(Config):
        if key in getattr(table.type, "__struct_fields__", ()):
            return f"It belongs in [{table.name}]."
    return suggest(key, known)


def suggest(word: str, choices: Any) -> str:
    """A hint for a name that is not among the choices."""
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"The choices are {', '.join(choices)}."
