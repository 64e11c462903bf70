"""Exit statuses 0 and 1 are verdicts, so nothing that goes wrong may end a command with one."""

import os
import signal
import sys
import traceback
from collections.abc import Callable

from e2e.errors import HarnessError, UserError

NO_VERDICT = 2


def guarded(name: str, command: Callable[[], int]) -> int:
    """The status of `command`. If it raises, the cause is printed after `name`."""
    # Unwind as on Ctrl-C, so that a cancelled job leaves nothing behind.
    on_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = int(command())
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; keep the final flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print(f"{name}: interrupted", file=sys.stderr)
        return 130
    except (UserError, OSError) as error:
        print(f"{name}: error: {error}", file=sys.stderr)
    except HarnessError as error:
        print(f"{name}: harness error, ours or in a backend's driver:\n{error}", file=sys.stderr)
    except MemoryError:
        print(f"{name}: error: out of memory", file=sys.stderr)
    except Exception:
        traceback.print_exc()
        print(f"{name}: harness error: the above is a bug in torch-e2e", file=sys.stderr)
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)
    return NO_VERDICT
