"""Keeps a benchmark away from the machine's own model keys and endpoints."""

import os


def forget_model_variables():
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
        del os.environ[name]
