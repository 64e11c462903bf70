"""The pytest plugin. It does nothing in a run that names no case file.

There is no `pytest11` entry point, so that installing the package leaves other projects alone.
PYTEST_DONT_REWRITE, since `e2e run` has imported it before pytest starts.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from e2e.errors import UserError
from e2e.plugin.options import add_options

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: "pytest.Parser", pluginmanager: "pytest.PytestPluginManager") -> None:
    pluginmanager.import_plugin("e2e.plugin.workers")
    add_options(parser.getgroup("e2e", "torch-e2e").addoption)


def pytest_configure(config: "pytest.Config") -> None:
    import pytest

    from e2e.plugin.collection import Collection
    from e2e.plugin.reporting import Reporting, clear_results
    from e2e.plugin.settings import read_settings

    if config.option.help:
        return
    controller = not hasattr(config, "workerinput")
    try:
        if controller:
            clear_results(config)
        settings = read_settings(config)
    except UserError as error:
        raise pytest.UsageError(str(error)) from None
    if settings is None:
        return
    reporting = Reporting(config, settings) if controller else None
    if reporting:
        # xdist would hand one worker a quarter of its share at once, and so all the long cases.
        if getattr(config.option, "maxschedchunk", 0) is None:
            config.option.maxschedchunk = 2 * len(settings.backends)
        _join_results_option(config)
        config.pluginmanager.register(reporting, "e2e-reporting")
    config.pluginmanager.register(Collection(config, settings, reporting), "e2e-collection")


def _join_results_option(config: "pytest.Config") -> None:
    """Workers read the command line again. The file exists by then, and would be a test path."""
    words = iter(config.invocation_params.args)
    joined = [f"{word}={next(words, '')}" if word == "--results" else word for word in words]
    config.invocation_params = replace(config.invocation_params, args=tuple(joined))
