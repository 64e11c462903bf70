"""A static site made from a history of results files. Nothing here imports torch.

`sources` finds the files, `run_arrays` boils them down, and `history` joins them into a `timeline`.
`open_regressions` takes each test through it, and `status` says what a run comes to. `payload` and
`comparisons` shape that for the browser, and `site` writes it out with the scripts of `static/`.
`nightly` adds a sharded run to a history, and `verdict` sums it up.
"""
