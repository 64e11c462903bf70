"""Does the diagnosis name the right step of a compiler?"""
