"""Trials on a Dask cluster.

A job is a conversation, and each turn of it is a Dask task that is pinned to one Dask worker. The driver
(`remote.py`) sends a job, and the other side (`visit.py`) runs it with an ordinary `Worker`. On the way it
may ask for files that it lacks, or for more money. So workers need no shared disk, and never call the driver.
"""
