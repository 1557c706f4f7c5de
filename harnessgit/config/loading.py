"""Finding harnessgit.toml, and checking it against the schema."""

import difflib
import shlex
from pathlib import Path
from typing import Any

import msgspec
import tomli

from harnessgit.config.schema import DEFAULT_MODEL, Config
from harnessgit.errors import InputError

FILE_NAME = "harnessgit.toml"
MAX_BYTES = 1_000_000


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
    return _with_judge(check_config(tables), has_grader="grader" in tables)


def _with_judge(config: Config, has_grader: bool) -> Config:
    """Without labels a judge's preference is the grader, and any model that the file names can judge."""
    if not has_grader and (config.source == "imported" or config.search.strategy == "rho"):
        config = override(config, "grader", kind="preference")
    search, proposer = config.search, config.proposer
    if config.grader.kind != "preference" or config.grader.model:
        return config
    if search.model:
        return override(
            config, "grader", provider=search.provider, model=search.model, base_url=search.base_url
        )
    if proposer.kind == "anthropic" or (proposer.kind == "openai" and proposer.model):
        model = proposer.model or DEFAULT_MODEL
        return override(config, "grader", provider=proposer.kind, model=model, base_url=proposer.base_url)
    return config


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
