"""Measuring on the hosts of a Dask cluster.

    hosts.Cluster -> link.Link -> Dask -> on_worker.exchange -> agent -> LocalHost -> slots

Dask only carries messages. Its workers are daemonic and so cannot start `multiprocessing`
children; each starts an agent as an ordinary subprocess, which can.
"""
