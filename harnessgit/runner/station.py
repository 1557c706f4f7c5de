"""A slot with a gateway line of its own."""

from pathlib import Path
from typing import Any

from harnessgit.execution import Outcome, Program, Sandbox, Slot
from harnessgit.models import Rules, Traffic
from harnessgit.records import Snapshot
from harnessgit.runner.site import Site


class Station:
    def __init__(self, site: Site, sandbox: Sandbox, directory: Path) -> None:
        self.line = site.gateway.line()
        self.place = site.place(self.line.env)
        self.secrets = (*self.place.secrets, *site.gateway.secrets)
        self.timeout = site.project.config.run.timeout
        self.slot = Slot(sandbox, self.place, directory, (site.gateway.port, site.gateway.socket))

    def run(self, snapshot: Snapshot, program: Program, given: Any, rules: Rules) -> tuple[Outcome, Traffic]:
        self.line.begin(rules)
        try:
            outcome = self.slot.run(snapshot, program, given, self.timeout)
        finally:
            traffic = self.line.end()
        return outcome, traffic
