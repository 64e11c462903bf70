"""The disk cache of exported programs and compiled artifacts (docs/speed.md)."""
