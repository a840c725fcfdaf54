"""Measuring on the hosts of a Dask cluster.

hosts.Cluster -> link.Link -> Dask -> agent.Agent, an actor -> LocalHost -> slots
"""
