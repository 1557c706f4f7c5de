"""The language server: proposals, regressions and lineage on the lines. It never runs a harness."""
