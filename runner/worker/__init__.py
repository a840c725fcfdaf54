"""Runs inside the environments under test.

It may use the standard library of Python 3.8 and the library under test, and nothing else. It is
loaded by path under a private name, so its imports are relative.
"""
