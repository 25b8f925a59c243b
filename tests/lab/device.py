"""A soft RDMA device in one guest. It is made anew only when its limits must change."""

from dataclasses import dataclass

Limits = tuple[int, int]  # IRD, ORD
FULL: Limits = (128, 128)
MODULES = {"rxe": "rdma_rxe", "siw": "siw"}


@dataclass
class Device:
    driver: str
    netdev: str
    limits: Limits = FULL
    present: bool = True
    made_with: Limits | None = None  # what the guest has now

    @property
    def name(self) -> str:
        return f"{self.driver}0"

    @property
    def parameters(self) -> str:
        return f"/sys/module/{MODULES[self.driver]}/parameters"

    def catch_up(self) -> tuple[dict[str, int], list[str]]:
        """Returns the parameters to write, then the commands for rdma(8), that make it so."""
        wanted = self.limits if self.present else None
        if wanted == self.made_with:
            return {}, []
        commands = [f"link delete {self.name}"] if self.made_with else []
        self.made_with = wanted
        if not wanted:
            return {}, commands
        return ({f"{self.parameters}/next_ird": wanted[0],
                 f"{self.parameters}/next_ord": wanted[1]},
                [*commands, f"link add {self.name} type {self.driver} netdev {self.netdev}"])
