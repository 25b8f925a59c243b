"""Recognises what must fail a test whatever it asserts: sanitizer reports and kernel warnings."""

import re

from .settings import REPORTS

# Reports go to files, so that they are seen even where stderr is thrown away. GCC's UBSan, when
# linked beside ASan, writes only its summary there and the rest to stderr.
SANITIZER_ENVIRONMENT = {
    f"{name}_OPTIONS": f"log_path={REPORTS}/report:{options}" for name, options in {
        "ASAN": "detect_leaks=1",
        "UBSAN": "print_stacktrace=1:print_summary=1",
        "TSAN": "halt_on_error=1",
    }.items()}

SANITIZER = re.compile(r"(ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|:\d+: runtime error: ")
KERNEL = re.compile(r"WARNING:|\bBUG\b|\bOops\b|Kernel panic")


def parse_record(record: str) -> tuple[bool, str]:
    """Returns whether a record of /dev/kmsg is the kernel's own, and its text."""
    header, _, text = record.partition(";")
    return int(header.split(",")[0]) < 8, text.partition("\n")[0]


def in_kernel_log(records: list[str]) -> list[str]:
    """Returns the log from its first fault on, if any. Services' output is in it as well."""
    lines = [parse_record(record) for record in records]
    for index, (from_kernel, text) in enumerate(lines):
        if (KERNEL if from_kernel else SANITIZER).search(text):
            return ["\n".join(text for _, text in lines[index:index + 150])]
    return []
