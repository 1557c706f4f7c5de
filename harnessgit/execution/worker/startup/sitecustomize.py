"""Without a sandbox, every Python that a trial starts runs this first, by way of PYTHONPATH.

An editable install points at the user's checkout. This points it at the candidate's folder instead, and notes
any file of the checkout that is run all the same.
"""

import os
import sys


class Redirect:
    def __init__(self) -> None:
        self.root, self.folder, self.notes = os.environ["HARNESSGIT_REDIRECT"].split("\n")
        self.checkout = tuple(path + "/" for path in os.environ["HARNESSGIT_CHECKOUT"].split("\n"))
        self.allowed = tuple(path + "/" for path in os.environ["HARNESSGIT_ALLOWED"].split("\n"))
        self.real_folders: dict[str, str] = {}

    def in_checkout(self, path: object) -> str:
        """The real path, if it is in the checkout and is no mount and no part of the environment."""
        if not isinstance(path, str) or path.startswith("<"):
            return ""
        folder, name = os.path.split(os.path.abspath(path))
        if folder not in self.real_folders:
            self.real_folders[folder] = os.path.realpath(folder)
        real = os.path.join(self.real_folders[folder], name)
        if os.path.islink(real):
            real = os.path.realpath(real)
        inside = (real + "/").startswith(self.checkout) and not (real + "/").startswith(self.allowed)
        return real if inside else ""

    def moved(self, path: str) -> str:
        real = self.in_checkout(path)
        return self.folder + real[len(self.root) :] if (real + "/").startswith(self.root + "/") else path

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if path is None:
            sys.path[:] = map(self.moved, sys.path)
        for finder in sys.meta_path:
            find = None if isinstance(finder, Redirect) else getattr(finder, "find_spec", None)
            if find and (spec := find(name, path, target)):
                break
        else:
            return None
        if spec.has_location and (origin := self.moved(spec.origin)) != spec.origin:
            if not os.path.exists(origin):
                raise ModuleNotFoundError(f"No module named {name!r} in the candidate's folder", name=name)
            import importlib.util

            return importlib.util.spec_from_file_location(name, origin)
        if spec.has_location:
            self.note(spec.origin)
        elif (folders := list(spec.submodule_search_locations or ())) != list(map(self.moved, folders)):
            spec.submodule_search_locations = list(map(self.moved, folders))
        return spec

    def note(self, path: object) -> None:
        if (real := self.in_checkout(path)) and os.path.isfile(real):
            with open(self.notes, "a", errors="replace") as notes:
                notes.write(real + "\n")


def start() -> None:
    redirect = Redirect()

    def audit(event: str, arguments: "tuple[object, ...]") -> None:
        if event == "exec":
            redirect.note(getattr(arguments[0], "co_filename", None))

    for module in list(sys.modules.values()):
        redirect.note(getattr(module, "__file__", None))
    here = os.path.dirname(__file__)
    sys.path[:] = [redirect.moved(path) for path in sys.path if path != here]
    sys.meta_path.insert(0, redirect)  # type: ignore[arg-type]
    sys.addaudithook(audit)

    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the one that this file hides
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize" and "HARNESSGIT_REDIRECT" in os.environ:
    start()
