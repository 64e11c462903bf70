"""Toolchains as users name them: specs, overlays, releases, and what each really loads."""
