"""A case made ready for a backend, as a run does it."""

from dataclasses import replace

from e2e.authoring.workarounds import Workarounds
from e2e.backend.interface import Backend, declined_workarounds
from e2e.inspection.worker.sites import Sites
from e2e.isolation import loading
from e2e.isolation.listing import CaseInfo
from e2e.program.plan import Plan, plan
from e2e.reference.instance import free_instances
from e2e.reference.trace import record


class PreparedCase:
    def __init__(self, info: CaseInfo, backend: Backend) -> None:
        self.case = loading.find_case(info)
        self._declining = replace(
            self.case, without=[*self.case.without, *declined_workarounds(backend)]
        )
        self.trace = record(self._declining, digest=False)
        self.sites = Sites(self.case, self.trace)

    def plan(self) -> Plan:
        """On a new instance of the module."""
        free_instances(self.trace)
        return plan(self._declining, self.trace, Workarounds(self._declining.without))
