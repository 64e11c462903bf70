"""What the comparison sees, and what it wrongly blames, in each dtype (docs/sensitivity.md)."""
