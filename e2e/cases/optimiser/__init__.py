"""Programs that give an optimiser something to tile, fuse, pack and get wrong."""
