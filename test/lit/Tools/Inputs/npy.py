"""Arrays as NumPy writes them."""

from pathlib import Path

import numpy as np
from harness import Echo, assert_same, nnc

TYPES = {
    "bool": "bool", "i8": "int8", "u8": "uint8", "i16": "int16", "u16": "uint16",
    "i32": "int32", "u32": "uint32", "i64": "int64", "f16": "float16",
    "f32": "float32", "c64": "complex64",
}  # fmt: skip
echo = Echo(
    **{name: f"{name}[1, 2, 3, 4]" for name in TYPES},
    scalar="f32[]",
    empty="f32[0, 3]",
    bf16="bf16[2]",
    codes="i8[6]<0.5, 3>",
    mobilenet="i8[1, 16, 16, 3]<0.0078125, 0>",
    resnet="i8[1, 16, 16, 3]<1, -128>",
    channels="i8[2, 2]<[0.5, 0.25], [0, 0], axis=1>",
)


def saved(array, version=None):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.asarray(array), version)
    return "x.npy"


numbers = np.arange(24).reshape(1, 2, 3, 4) * 5
for entry, dtype in TYPES.items():
    x = (numbers * (1 - 2j if entry == "c64" else 1)).astype(dtype)
    assert_same(echo.read(entry, saved(x)), x)
    swapped = np.asfortranarray(x.astype(x.dtype.newbyteorder(">")))
    assert_same(echo.read(entry, saved(swapped)), x)

x = (numbers / -7).astype("float32")
for version in (2, 0), (3, 0):
    assert_same(echo.read("f32", saved(x, version)), x)
assert_same(echo.read("f32", saved(numbers / -7)), x)
assert_same(echo.read("f32", saved(x[0])), x)
assert_same(echo.read("f16", saved(x)), x.astype("float16"))
assert_same(echo.read("i32", saved(-numbers)), -numbers.astype("int32"))
assert_same(echo.read("scalar", saved(2.5)), np.float32(2.5))
assert_same(echo.read("empty", saved(np.zeros((0, 3)))), np.zeros((0, 3), "float32"))
assert_same(echo.read("bf16", saved([1.0, 1.01])), np.float32([1, 1.0078125]))

# Floats are quantized: ties go away from zero, and the ends saturate.
reals = [0.25, -0.25, 1.1, 63, -70, 0]
assert_same(echo.read("codes", saved(reals)), np.int8([4, 2, 5, 127, -128, 3]))
assert_same(echo.read("channels", saved(np.ones((2, 2)))), np.int8([[2, 4], [2, 4]]))

# A few outliers saturate, but values of another scale are refused.
pixels = (np.arange(768, dtype="float32") % 256).reshape(1, 16, 16, 3)
spiky = pixels / 128 - 1
spiky[0, 0, :2] = [[1000], [-np.inf]]
codes = (spiky * 128).clip(-128, 127).astype("int8")
assert_same(echo.read("mobilenet", saved(spiky)), codes)
assert_same(echo.read("resnet", saved(pixels)), (pixels - 128).astype("int8"))
both = "from 0 to 255, but the tensor's range is -1 to 0.99219, so 99% of them"
echo.refuses(both, "mobilenet", saved(pixels))
Path("call").mkdir()
np.save("call/in0.npy", pixels)
echo.refuses(both, "mobilenet", "call")
echo.refuses("would saturate", "mobilenet", saved((pixels - 120) / 58))
echo.refuses("would erase the picture", "resnet", saved(pixels / 255))
echo.refuses("range is -65504 to 65504", "f16", saved(numbers * 1e4))

# The converter's default: float inputs, which the model quantizes itself.
Path("wrapped.nnir").write_text("""entry @main(%x: f32[1, 16, 16, 3]) {
  %q: i8<0.0078125, 0> = quantize(%x)
  %y: f32 = dequantize(%q)
  return %y
}""")
nnc("wrapped.nnir", "-o", "wrapped", "--target=generic")
wrapped = "run", "wrapped", "--backend=reference", "-o", "out"
assert both in nnc(*wrapped, saved(pixels), status=1)
nnc(*wrapped, saved(spiky))
assert_same(np.load("out/out0.npy"), codes.astype("float32") / 128)

echo.refuses("element 0 is NaN", "codes", saved([np.nan] * 6))
echo.refuses("expected int8[6] or floats", "codes", saved(np.zeros(6, "uint8")))
echo.refuses("wrong type: expected float32[1, 2, 3, 4]", "f32", saved(numbers))
echo.refuses("wrong type", "i32", saved(x))
echo.refuses("holds float32[4, 3, 2, 1]", "f32", saved(x.T))
echo.refuses("element 1 of this int64", "u8", saved(-numbers))
echo.refuses("does not fit in int64", "i64", saved((-numbers).astype("uint64")))
for odd in np.array(["a"]), np.array([None]), np.zeros(1, [("a", "f4")]):
    echo.refuses("not a plain number type", "f32", saved(odd))
np.savez("x.npz", x)
echo.refuses("an .npz archive", "f32", "x.npz")

whole = Path(saved(x)).read_bytes()
for damaged, message in [
    (b"", "not a .npy file"),
    (whole[:9], "truncated"),
    (whole[:60], "truncated"),
    (whole[:-1], "truncated"),
    (whole + whole, "a file must hold one array"),
    (whole.replace(b"(1, 2", b"(-1,2"), "damaged"),
    (whole.replace(b"4), }" + b" " * 18, b"4" * 19 + b"), }"), "truncated"),
]:
    Path("x.npy").write_bytes(damaged)
    echo.refuses(message, "f32", "x.npy")
