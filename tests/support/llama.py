"""A real llama.cpp server with a very small model, for tests of the wire format and never of answers.

The server comes from conda-forge and the weights from Hugging Face. Both are kept under the test cache.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import pytest
from filelock import FileLock

from tests.support.tools import cache_folder

MODEL = "smol"
KEY = "dummy-llama-7c41d09e"  # long enough to be masked, and to be searched for
CONVERTER = Path(__file__).with_name("model_gguf.py")
CONVERTER_PACKAGES = ("gguf", "huggingface-hub", "numpy", "safetensors")
# Taken before the tests move HOME, under which the installers keep their settings and downloads.
INSTALLERS_HOME = {"HOME": str(Path.home())}

# ChatML. A model this small answers in prose unless it has just seen tools being called.
TEMPLATE = r"""
{%- macro turn(role, text) -%}{{ '<|im_start|>' ~ role ~ '\n' ~ text ~ '<|im_end|>\n' }}{%- endmacro -%}
{%- macro use(name, arguments) -%}
  {{ '<tool_call>\n{"name": "' ~ name ~ '", "arguments": ' ~ (arguments | tojson) ~ '}\n</tool_call>' }}
{%- endmacro -%}
{%- for message in messages if message.role == 'system' -%}{{ turn('system', message.content) }}{%- endfor -%}
{%- if tools -%}
  {%- set listing -%}
    {%- for tool in tools -%}{{ '\n' ~ (tool.function | tojson) }}{%- endfor -%}
  {%- endset -%}
  {{ turn('system', 'Always reply with a call to one of these tools:' ~ listing) }}
  {{- turn('user', 'Call weather with the city Oslo.') }}
  {{- turn('assistant', use('weather', {'city': 'Oslo'})) }}
  {{- turn('user', 'Open the page home.') ~ turn('assistant', use('open', {'page': 'home'})) }}
{%- endif -%}
{%- for message in messages if message.role != 'system' -%}
  {%- set text -%}
    {{ message.content or '' }}
    {%- for each in message.tool_calls or [] -%}
      {{ use(each.function.name, each.function.arguments) }}
    {%- endfor -%}
  {%- endset -%}
  {{ turn('user', 'The tool said: ' ~ text) if message.role == 'tool' else turn(message.role, text) }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\n' }}{%- endif -%}
"""


class NoLlama(Exception):
    pass


class Llama(NamedTuple):
    url: str  # as Anthropic's SDK takes it. OpenAI's wants /v1 after it
    model: str

    @property
    def env(self):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
        }


@pytest.fixture(scope="session")
def llama():
    """It speaks messages, chat and responses, one call at a time, and wants the key in `llama.env`."""
    with ExitStack() as stack:
        try:
            server = stack.enter_context(llama_server())
        except NoLlama as reason:
            pytest.skip(f"no llama.cpp server: {reason}")
        yield server


@contextmanager
def llama_server():
    cache = cache_folder("llama")
    with FileLock(cache / "lock"):
        program, weights = _program(cache), _weights(cache)
    with tempfile.TemporaryDirectory() as state, Path(state, "log").open("wb") as log:
        Path(state, "chat.jinja").write_text(TEMPLATE.strip())
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [program, "--model", weights, "--alias", MODEL, "--api-key", KEY]
        command += f"--host 127.0.0.1 --port {port} --offline --no-webui --temp 0".split()
        command += ["--ctx-size", "8192", "--parallel", "1", "--threads", "1"]
        command += ["--jinja", "--chat-template-file", "chat.jinja"]
        server = subprocess.Popen(command, cwd=state, env={"HOME": state}, stdout=log, stderr=log)
        try:
            _wait(server, port, Path(log.name))
            yield Llama(f"http://127.0.0.1:{port}", MODEL)
        finally:
            server.kill()  # it has nothing to save
            server.wait()


def _wait(server, port, log):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise NoLlama(f"it did not start: {log.read_text(errors='replace')[-600:]}")


def _program(cache):
    prefix, installed = cache / "server", cache / "server.installed"
    if not installed.exists():
        if not shutil.which("micromamba"):
            raise NoLlama("installing it takes micromamba, which is not on the PATH")
        shutil.rmtree(prefix, ignore_errors=True)
        package = ["--override-channels", "--channel", "conda-forge", "llama.cpp=*=cpu*"]
        _run("install llama.cpp", "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *package)
        installed.touch()
    return prefix / "bin" / "llama-server"


def _weights(cache):
    weights = cache / "smollm2-135m.gguf"
    if not weights.exists():
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            python, made = Path(folder, "bin", "python"), Path(folder, weights.name)
            _run("make a virtual environment", sys.executable, "-m", "venv", folder)
            _run("install the converter", python, "-m", "pip", "install", "--quiet", *CONVERTER_PACKAGES)
            _run("fetch and convert the model", python, "-I", CONVERTER, made)
            made.rename(weights)
    return weights


def _run(purpose, *command):
    try:
        done = subprocess.run(
            command, env=os.environ | INSTALLERS_HOME, capture_output=True, text=True, timeout=900
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoLlama(f"could not {purpose}: {error}") from None
    if done.returncode:
        raise NoLlama(f"could not {purpose}: {(done.stdout + done.stderr)[-600:]}")
