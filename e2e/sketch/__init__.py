"""A straight-line program as data: recording it, printing it, evaluating it and trying it.

Only `worker/` imports torch. It runs in the isolated worker, like all code of the user's.
"""
