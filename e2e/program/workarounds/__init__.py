"""Ways past known obstacles, so that what lies behind them gets tested (docs/cases.md)."""
