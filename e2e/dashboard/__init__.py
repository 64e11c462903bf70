"""A static site made from a history of results files. Nothing here imports torch.

`sources` finds the files, `digest` boils them down, `history` follows each test through them,
`payload` shapes that for the browser, and `site` writes it out with the scripts of `static/`.
`nightly` adds a sharded run to a history, and `verdict` judges it.
"""
