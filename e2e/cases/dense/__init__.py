"""Cases that check many operators in one compilation, at the edges of their values and options.

Each result is named after its call. A call that a default backend refuses would hide the rest of
its case there, so it is in `refused.py`. Values on which one is wrong are in `found/` instead.
"""
