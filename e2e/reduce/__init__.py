"""From a failing case to a bug report (docs/reduce.md).

Only `worker/` imports torch. It runs in the isolated worker, like all code of the user's.
"""
