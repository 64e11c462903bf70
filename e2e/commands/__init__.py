"""One module per `e2e` command, each with `configure(parser)` and `run(args) -> int`."""
