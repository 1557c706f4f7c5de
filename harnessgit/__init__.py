"""Improve an agent's harness in its own git repo, and show whether the gain is real."""
