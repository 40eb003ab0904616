"""The package's copy of the C header's numbers and layouts."""

import ctypes
import re
import subprocess
import unittest

from mprud import _c


class HeaderTest(unittest.TestCase):
    def test_every_constant_and_field_is_as_in_the_header(self):
        claims = []
        for name, value in vars(_c).items():
            if name.isupper() and isinstance(value, int):
                claims.append(f"MPRUD_{name} == {value}")
            elif isinstance(value, type) and hasattr(value, "_fields_"):
                struct = "mprud" + re.sub("([A-Z])", r"_\1", name).lower()
                # One that gives its size may be shorter than the header's.
                relation = ">=" if hasattr(value, "struct_size") else "=="
                claims.append(f"sizeof({struct}) {relation} {ctypes.sizeof(value)}")
                for field, _ in value._fields_:
                    place, member = getattr(value, field), field.replace("buffer_", "buffer.")
                    claims.append(f"offsetof({struct}, {member}) == {place.offset}")
                    claims.append(f"sizeof((({struct}*)0)->{member}) == {place.size}")
        self.assertGreater(len(claims), 150)
        source = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
        command = ["cc", "-fsyntax-only", "-include", "frontends/include/mprud/mprud.h", "-xc", "-"]
        result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
