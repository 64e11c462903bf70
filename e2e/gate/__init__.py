"""Running the same cases under two toolchains. Only the probe, a process apart, imports torch."""
