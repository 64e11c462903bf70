"""Which generated programs may be compiled together."""

import re


def pack_of(text: str, dynamic: bool = False) -> str:
    """`text` names the program's operator and dtypes.

    A backend may compile all of a pack otherwise, or not at all, if any part has an unusual dtype.
    """
    wide = re.search("f64|float64|float_power|complex128", text)
    unusual = "f64" if wide else "c64" * bool(re.search("c64|complex64", text))
    return f"{'dynamic' if dynamic else 'static'} {unusual}"
