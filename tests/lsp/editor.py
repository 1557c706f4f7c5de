"""An editor in a few lines, on pytest-lsp's client: it has buffers, applies edits and answers questions."""

import asyncio
import re
import sys
import time
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcMethodNotFound
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig, client_capabilities

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}


def vscode():
    """pytest-lsp's profile is older than inlay hints."""
    capabilities = client_capabilities("visual-studio-code")
    capabilities.workspace.inlay_hint = types.InlayHintWorkspaceClientCapabilities(refresh_support=True)
    return Editor(capabilities, {"virtualDocuments": True})


def neovim():
    return Editor(client_capabilities("neovim"))


def bare():
    """No lenses, no Markdown, no questions, and no way to make files."""
    edits = types.WorkspaceEditClientCapabilities(document_changes=True)
    workspace = types.WorkspaceClientCapabilities(apply_edit=True, workspace_edit=edits)
    return Editor(types.ClientCapabilities(workspace=workspace))


class Editor:
    def __init__(self, capabilities, options=None):
        self._runner = asyncio.Runner()
        self.run = lambda work: self._runner.run(asyncio.wait_for(work, 60))
        self.client = self.run(ClientServerConfig([sys.executable, "-m", "harnessgit", "lsp"]).start())
        # lsprotocol takes a code action that has a command for a bare command.
        converter = self.client.protocol._converter
        converter.register_structure_hook_func(
            lambda kind: kind == types.Command | types.CodeAction,
            lambda value, _: converter.structure(value, types.CodeAction),
        )
        self.texts, self.versions = {}, {}
        self.reset()
        for method, handler in {
            types.WORKSPACE_APPLY_EDIT: lambda params: types.ApplyWorkspaceEditResult(
                self.apply(params.edit)
            ),
            types.WINDOW_SHOW_MESSAGE_REQUEST: lambda params: self._answer(params),
            types.WORKSPACE_CODE_LENS_REFRESH: lambda _: self.events.append("lenses"),
            types.WORKSPACE_INLAY_HINT_REFRESH: lambda _: self.events.append("hints"),
            "harnessgit/changed": lambda _: self.events.append("changed"),
            "harnessgit/compare": lambda params: self.comparisons.append(params),
        }.items():
            self.client.feature(method)(handler)
        params = types.InitializeParams(capabilities, initialization_options=options)
        self.encoding = self.run(self.client.initialize_session(params)).capabilities.position_encoding

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.run(self.client.shutdown_session())
        self.run(self.client.stop())
        self._runner.close()

    def reset(self):
        for path in self.versions:
            self.client.text_document_did_close(types.DidCloseTextDocumentParams(_document(path)))
        self.texts, self.versions = {}, {}  # a text is None once its file is deleted
        self.events, self.comparisons, self.questions, self.answers = [], [], [], []
        self.refuses_edits = False
        self.client.messages.clear()
        self.client.shown_documents.clear()
        return self

    @property
    def messages(self):
        return [message.message for message in self.client.messages]

    def open(self, path, text=None):
        self.texts[path] = path.read_bytes().decode("utf-8-sig") if text is None else text
        self.versions[path] = 1
        item = types.TextDocumentItem(path.as_uri(), "text", 1, self.texts[path])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return path

    def type(self, path, text):
        self.texts[path] = text
        self.versions[path] += 1
        self.client.diagnostics.pop(path.as_uri(), None)
        document = types.VersionedTextDocumentIdentifier(self.versions[path], path.as_uri())
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def replace(self, path, old, new):
        assert old in self.texts[path]
        self.type(path, self.texts[path].replace(old, new, 1))

    def row(self, path, text):
        return next(row for row, line in enumerate(re.split("\r?\n", self.texts[path])) if text in line)

    def until(self, test):
        """The first true result, while the client goes on listening."""
        deadline = time.monotonic() + 60
        while not (result := test()):
            assert time.monotonic() < deadline, f"it never happened; the server said {self.messages}"
            self.run(asyncio.sleep(0.03))
        return result

    def lenses(self, path):
        return self.run(self.client.text_document_code_lens_async(types.CodeLensParams(_document(path))))

    def titles(self, path):
        return [(lens.range.start.line, lens.command.title) for lens in self.lenses(path)]

    def click(self, path, title):
        self.execute(next(lens.command for lens in self.lenses(path) if title in lens.command.title))

    def execute(self, command, *more):
        params = types.ExecuteCommandParams(command.command, [*command.arguments, *more])
        self.run(self.client.workspace_execute_command_async(params))

    def actions(self, path, row):
        place = types.Range(types.Position(row, 0), types.Position(row, 0))
        params = types.CodeActionParams(_document(path), place, types.CodeActionContext([]))
        return {one.title: one for one in self.run(self.client.text_document_code_action_async(params))}

    def hover(self, path, row):
        params = types.HoverParams(_document(path), types.Position(row, 0))
        return self.run(self.client.text_document_hover_async(params))

    def hovered(self, path, text):
        found = self.hover(path, self.row(path, text))
        return found.contents.value if found else ""

    def hints(self, path):
        everything = types.Range(types.Position(0, 0), types.Position(self.texts[path].count("\n"), 0))
        params = types.InlayHintParams(_document(path), everything)
        return self.run(self.client.text_document_inlay_hint_async(params))

    def complete(self, path, row, column):
        params = types.CompletionParams(_document(path), types.Position(row, column))
        return {
            item.label: item for item in self.run(self.client.text_document_completion_async(params)) or ()
        }

    def diagnostics(self, path, code=None):
        """With a code, it waits for one of that kind."""

        def found():
            return [one for one in self.client.diagnostics[path.as_uri()] if code in (None, one.code)]

        self.until(lambda: path.as_uri() in self.client.diagnostics and (not code or found()))
        return found()

    def ask(self, method, **params):
        async def request():
            return await self.client.protocol.send_request_async(f"harnessgit/{method}", params)

        return self.run(request())

    def apply(self, edit):
        if self.refuses_edits:
            return False
        for change in edit.document_changes:
            path = Path(to_fs_path(getattr(change, "text_document", change).uri))
            if not isinstance(change, types.TextDocumentEdit):
                self.texts[path] = "" if change.kind == "create" else None
                continue
            assert change.text_document.version == self.versions.get(path)
            text = self.texts[path] if path in self.texts else path.read_bytes().decode("utf-8-sig")
            places = [[self._offset(text, at) for at in (e.range.start, e.range.end)] for e in change.edits]
            for (start, end), one in reversed(list(zip(places, change.edits, strict=True))):
                text = text[:start] + one.new_text + text[end:]
            self.type(path, text) if path in self.versions else self.open(path, text)
        return True

    def _offset(self, text, position):
        """Strict: a position past a line's end or inside a character is an error."""
        parts, (codec, size) = re.split("(\r\n|\r|\n)", text), CODECS[self.encoding]
        if position == types.Position(len(parts) // 2 + 1, 0):
            return len(text)
        line = parts[2 * position.line].encode(codec)
        assert position.character * size <= len(line)
        return len("".join(parts[: 2 * position.line]) + line[: position.character * size].decode(codec))

    def _answer(self, params):
        if not self.client.capabilities.window:
            raise JsonRpcMethodNotFound
        self.questions.append(params.message)
        answer = self.answers.pop(0) if self.answers else None
        return next((item for item in params.actions if item.title == answer), None)


def _document(path):
    return types.TextDocumentIdentifier(path.as_uri())
