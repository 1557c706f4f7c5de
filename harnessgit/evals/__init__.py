"""Evals that were written for other tools: their tasks as our rows, and their results as our grades."""
