"""YAML 1.2, as the tools whose files we read understand it."""

from typing import Any

import msgspec

from harnessgit.errors import InputError

MAX_BYTES, MAX_VALUES = 2_000_000, 1_000_000


def read_yaml(name: str, data: bytes) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES:,} bytes", hint="Keep the cases in a CSV file.")
    try:
        value = YAML(typ="safe", pure=True).load(data)
        if not _is_small(value):
            raise InputError(f"{name} has more than {MAX_VALUES:,} values, once its aliases are written out")
        return msgspec.to_builtins(value, str_keys=True)
    except (YAMLError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())[:300]}") from None


def _is_small(value: Any) -> bool:
    waiting, count = [value], 0
    while waiting and count <= MAX_VALUES:
        if isinstance(one := waiting.pop(), dict | list):
            waiting += one.values() if isinstance(one, dict) else one
            count += len(one)
    return not waiting
