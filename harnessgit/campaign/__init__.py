"""The loop between a strategy, a proposer and the runner; resuming; the sealed test; and reading it all back.

Nothing is imported here, since readers must not pay for what only a running campaign needs.
"""
