"""The header, the shared library and the manuals agree. These tests need no guest."""

import re
import subprocess

import pytest

from lab.settings import BUILD, CHECKOUT

HEADER = CHECKOUT / "include/irdord.h"
LIBRARY = BUILD / "lib/libirdord.so"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]


def output(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def declared():
    code = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.S)
    return set(re.findall(r"\b(irdord_\w+)\(", code))


def manuals():
    return [page.read_text() for page in CHECKOUT.glob("docs/man/*.3.scd")]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-xc -std=c99 -Wstrict-prototypes"),
    ("clang", "-xc -std=c99 -Weverything -Wno-padded"),
    ("clang", "-xc++ -std=c++11 -Weverything -Wno-padded"),
])
def test_the_header_stands_alone(compiler, flags):
    subprocess.run([compiler, *flags.split(), *STRICT, "-fsyntax-only", f"-I{HEADER.parent}", "-"],
                   input="#include <irdord.h>\n#include <irdord.h>\n", text=True, check=True)


def test_a_cxx_program_names_the_c_symbols():
    source = "#include <irdord.h>\nvoid *use() { return irdord_open(nullptr); }"
    assembly = subprocess.check_output(["clang", "-xc++", "-S", "-o-", f"-I{HEADER.parent}", "-"],
                                       input=source, text=True)
    assert re.search(r"\birdord_open\b", assembly)


def test_the_library_exports_the_headers_calls_with_a_version_and_nothing_else():
    symbols = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY).split()
    unversioned = {symbol for symbol in symbols if "@@IRDORD_" not in symbol}

    assert {symbol.partition("@@")[0] for symbol in set(symbols) - unversioned} == declared()
    assert all(re.fullmatch(r"IRDORD_[0-9.]+", node) for node in unversioned)


def test_the_library_loads_only_libc_and_rdma_core():
    dynamic = output("readelf", "--dynamic", LIBRARY)
    needed = set(re.findall(r"\(NEEDED\).*\[(lib[\w+-]+)\.so", dynamic))

    assert needed - {"libasan", "libubsan", "libtsan"} == {"libc", "libibverbs", "librdmacm"}
    assert "soname: [libirdord.so.1]" in dynamic


def test_every_call_has_one_manual():
    names = [name for text in manuals()
             for name in re.findall(r"irdord_\w+", text.split("\n# ")[1].partition(" - ")[0])]
    assert sorted(names) == sorted(declared())


def test_the_manuals_synopses_are_the_headers_declarations():
    def bare(text):
        return re.sub(r"\s", "", text)

    shown = [line for text in manuals() for line in text.split("```")[1].split(";")
             if re.search(r"irdord_\w+\(", line)]
    assert len(shown) == len(declared())
    for declaration in shown:
        assert bare(re.sub("#include.*", "", declaration)) in bare(HEADER.read_text())


def test_the_manuals_examples_compile():
    source = "".join(f"#include <{name}.h>\n"
                     for name in "err errno irdord poll rdma/rdma_cma stdio".split())
    source += """struct irdord *ctx; struct irdord_conn *conn; struct irdord_listener *listener;
                 struct irdord_options *options; struct rdma_cm_id *id;"""
    for number, text in enumerate(manuals()):
        example = text.partition("# EXAMPLES")[2].split("```")[1]
        source += example if "\n{\n" in example else f"void example{number}(void) {{{example}}}"
    subprocess.run(["gcc", "-xc", "-Wall", "-Werror", "-fsyntax-only", f"-I{HEADER.parent}", "-"],
                   input=source, text=True, check=True)


def test_the_overview_has_every_error_and_every_page():
    overview = (CHECKOUT / "docs/man/irdord.7.scd").read_text()

    for code in re.findall(r"^    IRDORD_ERR_(\w+)", HEADER.read_text(), re.M):
        assert f"\n|  {code.lower().replace('_', '-')}\n" in overview
    for page in CHECKOUT.glob("docs/man/*.3.scd"):
        assert f"*{page.name.removesuffix('.3.scd')}*(3)" in overview
