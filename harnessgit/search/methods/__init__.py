"""The published methods, one in each file. docs/strategies.md says where each departs from its paper."""
