import pytest
from builders import Net

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import c_array, read_bytes, write

MODEL = write(Net((1, 8)).dense(4).model())


def elements(spell="0x{:02x}".format):
    rows = (MODEL[start : start + 12] for start in range(0, len(MODEL), 12))
    return ",\n".join("  " + ", ".join(map(spell, row)) for row in rows)


def xxd(body, name="model_tflite"):
    return f"unsigned char {name}[] = {{\n{body}\n}};\nunsigned int {name}_len = {len(MODEL)};\n"


XXD = xxd(elements())
ARDUINO = f"""/* Don't edit {{ 1, 2 }} */
#include "model.h"  // see https://example.com/{{x}}
#ifdef __cplusplus
extern "C" {{
#endif
const char *labels[] = {{"a//", "}}"}};
const int shape[2] = {{1, 8}};
namespace app {{
alignas(16) const uint8_t g_model[{len(MODEL)}] __attribute__((aligned(16))) PROGMEM = {{
  // the model's bytes, 0x00
{elements()}, /* end */
}};
}}
}}
"""
SOURCES = {
    "xxd": XXD.encode(),
    "xxd from a pipe": elements().encode(),
    "arduino": ARDUINO.encode(),
    "crlf": ARDUINO.replace("\n", "\r\n").encode(),
    "cr": ARDUINO.replace("\n", "\r").encode(),
    "byte-order mark": XXD.encode("utf-8-sig"),
    "powershell": XXD.encode("utf-16"),
    "latin-1 comment": f"// modèle\n{XXD}".encode("latin-1"),
    "upper case": xxd(elements("0X{:02X}".format)).encode(),
    "tflm": xxd(",".join(map(hex, MODEL))).encode(),
    "decimal": xxd(elements(str)).encode(),
    "signed": xxd(elements(lambda byte: str((byte ^ 128) - 128))).encode(),
    "octal": xxd(elements("0{:o}".format)).encode(),
    "suffixes and casts": xxd(elements("(uint8_t)0x{:x}U".format)).encode(),
    "macro": XXD.replace("\n", " \\\n").encode(),
    "brace initialiser": XXD.replace("[] =", "[]").encode(),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_arrays_as_people_save_them(tmp_path, source):
    path = tmp_path / "mon modèle.cc"
    path.write_bytes(source)
    assert read_bytes(path) == MODEL


def test_an_array_longer_than_one_chunk(monkeypatch):
    monkeypatch.setattr(c_array, "_CHUNK", 100)
    assert read_bytes(ARDUINO.encode()) == MODEL


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("extern const unsigned char g_model[];\n", "header that declares it"),
        (xxd(elements(), "first") + xxd(elements(), "second"), r"2 models \(first, second\)"),
        (XXD[: len(XXD) // 2], "no closing brace"),
        (xxd(elements() + ", 0x100"), "'0x100', which is not one byte"),
        (xxd(elements() + ",, 1"), "'', which is not one byte"),
        (xxd(elements() + " 0x12"), "not one byte"),
        (xxd(elements() + ",\n#if 0\n1,\n#endif\n"), "#if 0"),
    ],
)
def test_arrays_that_are_not_one_model(source, cause):
    with pytest.raises(SparseError, match=cause):
        read_bytes(source.encode())
