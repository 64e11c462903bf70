"""From what a tool printed or raised to a signature: the cause in one line, equal everywhere."""

import re
import signal
import textwrap
import traceback
from collections.abc import Iterator
from dataclasses import replace

from e2e.libraries import is_programs
from e2e.results.records import LAYER, NOT_OBSERVED, Result, Unjudged
from e2e.results.same_failure import without_advice

_LENGTH = 240
_EXCERPT_LINES, _EXCERPT_WIDTH = 40, 400

_MLIR_ERROR = re.compile(r"(?:^|: |\s)error: (.+)", re.MULTILINE)
_ILLEGAL = re.compile(r"(failed to legalize operation) '([^']+)'")
_OPERATOR = re.compile(r'name = "((?:torch|onnx)\.[\w.]+)"|torch\.operator "([\w.]+)"')
_LAST_WORDS = re.compile(r"Assertion .*|LLVM ERROR: .*|UNREACHABLE.*|^\^ .*", re.MULTILINE)
_PYTHON_STACK = re.compile(
    r"^Stack \(most recent call first\):\n(  .*\n)*|^Extension modules: .*", re.MULTILINE
)
# Progress bars, and what Python, PyTorch's logger and transformers print as warnings.
_CHATTER = re.compile(
    r"^.*\d%\|.*\|.*$|^\S+:\d+: \w*Warning: .*(?:\n  \S.*)?|^\[?W\d{3,4} [\d:.]+ .*"
    r"|^(?:\[transformers\]|Warning:|WARNING:) .*",
    re.MULTILINE,
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\x1b\[[0-9;]*m", ""),
        (r"^(?:unknown|callsite\(.*\)|fused\[.*?\]|\"[^\"]*\"[^ ]*): ", ""),
        (r"loc\((?:[^()]|\([^()]*\))*\):? ?", ""),
        (r"(?:https?://|(?<![\w)\]])[\w.~-]*/[\w.+~-]+/)[\w./+~#@-]*(?::\d+)*[;:]?", ""),
        (r"(?<![\w<])0x[0-9a-fA-F]{5,}\b", "0x_"),
        (r", \{'(?:val|stack_trace)':.*", ""),
        (r"(?<![\w.])\d{12,}\b", "N"),
        (r"%[\w$.#]+", "%_"),
        (r"\b([su])\d+\b", r"\1_"),
        (r"\b(forward|dispatch)_\d+", r"\1_N"),
        (r"\s+", " "),
    ]
]


def normalise(text: str) -> str:
    """One short line without locations, paths, addresses or generated names."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return without_advice(text.strip())[:_LENGTH].rstrip()


def of_exception(error: BaseException, log: str) -> str:
    """The first diagnostic, in the exception or in `log`; failing that the exception's own line."""
    text = f"{error}\n{log}"
    if not (diagnostic := _MLIR_ERROR.search(text)):
        first = next((line for line in str(error).splitlines() if line.strip()), "")
        return normalise(f"{type(error).__name__}: {first}".removesuffix(": "))
    if illegal := _ILLEGAL.search(diagnostic[1]):
        # What follows is the whole operation. Only that names an operator unknown to the dialect.
        unknown = illegal[2] == "torch.operator" and _OPERATOR.search(text, diagnostic.start())
        return f"{illegal[1]} '{(unknown[1] or unknown[2]) if unknown else illegal[2]}'"
    return normalise(diagnostic[1])


def causes(error: BaseException) -> Iterator[BaseException]:
    """The exceptions that led to this one, the latest first."""
    seen = {id(error)}
    while (cause := error.__cause__ or error.__context__) and id(cause) not in seen:
        seen.add(id(cause))
        yield (error := cause)


def of_death(status: int, log: str) -> str:
    """The signal or the exit status, with a failed assertion if one was printed."""
    try:
        cause = signal.Signals(-status).name
    except ValueError:
        cause = f"exit status {status}"
    words = _LAST_WORDS.search(log)
    return normalise(f"{cause}: {words[0].removeprefix('^ ')}" if words else cause)


def excerpt(*texts: str) -> str:
    """Enough of some texts to read a failure by; the artifacts hold the rest."""
    parts = []
    for text in texts:
        text = _CHATTER.sub("", _PYTHON_STACK.sub("", text.replace("\r", "\n")))
        lines = [line[:_EXCERPT_WIDTH] for line in text.splitlines() if line.strip()]
        if len(lines) > _EXCERPT_LINES:
            half = _EXCERPT_LINES // 2
            lines[half:-half] = [f"... {len(lines) - 2 * half} lines left out ..."]
        parts += lines
    return "\n".join(parts)


def message(headline: str, text: str) -> str:
    return f"{headline}\n{textwrap.indent(text, '  ')}".rstrip()


def without_layers(verdict: Result, cause: str) -> Result:
    """The verdict on a program, saying why its layers could not be judged."""
    line = f"its layers were not judged, as the program that returns them failed: {cause}"
    unjudged = [*verdict.unjudged, Unjudged(1, LAYER, "all", 0, NOT_OBSERVED, cause)]
    message = "\n  ".join(filter(None, [verdict.message, line]))
    return replace(verdict, message=message, unjudged=unjudged)


def users_traceback(error: BaseException) -> str:
    """The lines of the user's own code that led to an exception, and the exception."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if is_programs(frame.filename)
    ]
    lines = [f"{frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-5:]]
    return "\n".join([*lines, "".join(traceback.format_exception_only(error)).rstrip()])
