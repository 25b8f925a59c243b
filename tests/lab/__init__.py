"""A real Linux RDMA stack, Soft-RoCE and Soft-iWARP, in QEMU. See docs/testing.md."""

from .daemon import Daemon, Service
from .errors import LabError, LabTimeout
from .host import Host
from .link import Link, tshark
from .pair import Pair, boot_pair, boot_single
from .process import Process, Result

__all__ = ["Daemon", "Host", "LabError", "LabTimeout", "Link", "Pair", "Process", "Result",
           "Service", "boot_pair", "boot_single", "tshark"]
