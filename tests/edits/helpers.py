"""Files in memory, and tasks, for the tests of this package."""

import pytest

from harnessgit.edits import EditError, apply_patch
from harnessgit.records import Change, File, Task, digest


def file(content):
    if content is None or isinstance(content, File):
        return content
    return File(content.encode() if isinstance(content, str) else content)


def change(path, before, after):
    return Change(path, file(before), file(after))


def patched(files, *operations):
    """All the files after the patch, as bytes."""
    files = {path: file(content) for path, content in files.items()}
    files |= {path: after for path, _, after in apply_patch(operations, files.get)}
    return {path: content.data for path, content in files.items() if content}


def edited(before, operation):
    after = patched({operation.path: before}, operation)[operation.path]
    return after.decode() if isinstance(before, str) else after


def refusal(files, *operations):
    """The message and the hint, as a proposer reads them."""
    with pytest.raises(EditError) as caught:
        patched(files, *operations)
    return f"{caught.value}\n{caught.value.hint or ''}"


def task(input, expected=None, id=None):
    name = digest(input)
    return Task(
        id=id or name, key=name, input_hash=name, cluster=name, split="dev", input=input, expected=expected
    )
