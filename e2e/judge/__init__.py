"""Whether what compiled code left behind agrees with eager (docs/comparison.md)."""
