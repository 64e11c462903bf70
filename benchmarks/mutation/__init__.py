"""How many of the bugs that can be planted in an importer does each tier catch?"""
