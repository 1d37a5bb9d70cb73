"""The release build has the toolchain's protections."""

import re
import subprocess

import pytest
from support.archive import BINARY, is_sanitized


@pytest.mark.skipif(is_sanitized(), reason="only the release build is hardened")
def test_the_release_build_is_hardened():
    elf = subprocess.run(["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", BINARY],
                         capture_output=True, text=True, check=True).stdout
    protections = {
        "position independence": r"FLAGS_1.* PIE",
        "read-only relocations": r"GNU_RELRO",
        "immediate binding": r"BIND_NOW",
        "a non-executable stack": r"GNU_STACK.* RW ",
        "the stack protector": r"__stack_chk_fail",
        "fortified calls": r"__\w+printf_chk",
    }
    assert [name for name, pattern in protections.items() if not re.search(pattern, elf)] == []
