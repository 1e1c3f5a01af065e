"""Images as cameras and editors save them; Pillow says what they show."""

from pathlib import Path

import numpy as np
from harness import Echo, assert_same
from PIL import Image, ImageOps

echo = Echo(
    u8="u8[1, 16, 24, 3]<0.1, 7>",
    i8="i8[1, 16, 24, 3]<0.1, 7>",
    f32="f32[1, 16, 24, 3]",
    planes="u8[2, 3, 16, 24]",
    grey="u8[1, 16, 24]",
    rgba="u8[1, 16, 24, 4]",
    raw="i8[1, 16, 24, 3]<1, -128>",
    i16="i16[1, 16, 24, 3]<0.0001, 0>",
    vector="f32[1, 10]",
)
y, x = np.mgrid[:16, :24]
pixels = np.stack([x * 10, y * 16, 250 - x * 3 - y * 8], -1).astype("uint8")[None]
picture = Image.fromarray(pixels[0])
picture.save("a.png")


def assert_close(actual, wanted, steps):
    np.testing.assert_allclose(actual.reshape(np.shape(wanted)) * 1.0, wanted, 0, steps)


assert_same(echo.read("u8", "a.png"), pixels)
assert "24x16, as RGB; pixels are stored as 0 to 255, by assumption" in echo.printed
assert_same(echo.read("i8", "a.png"), (pixels - 128.0).astype("int8"))
assert_same(echo.read("planes", "a.png"), pixels.transpose(0, 3, 1, 2).repeat(2, 0))
assert_close(echo.read("grey", "a.png"), picture.convert("L"), 1)

# The range of real numbers is never guessed.
imagenet = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
ranges = {"0..255": pixels, "0..1": pixels / 255, "-1..1": pixels / 127.5 - 1}
for name, wanted in {**ranges, "imagenet": imagenet}.items():
    assert_close(echo.read("f32", "a.png", "--pixels", name), wanted, 1e-6)
    echo.refuses(f"--pixels {name} ", "f32", "a.png")
echo.refuses("quantizes them from -3.28 to 3.28", "i16", "a.png")
assert_close(echo.read("i16", "a.png", "--pixels=imagenet"), imagenet * 1e4, 0.51)
echo.refuses("would saturate", "u8", "a.png", "--pixels=0..255")
echo.refuses("would erase the picture", "raw", "a.png", "--pixels=imagenet")
echo.refuses("either --pixels", "f32", "a.png", "--pixels=0..1", "--std=2", status=2)

scaled = echo.read("f32", "a.png", "--mean", "1,2,3", "--std", "4")
assert_close(scaled, (pixels - np.array([1, 2, 3])) / 4, 0)
assert_close(echo.read("u8", "a.png", "--std", "20"), pixels / 2 + 7, 0.5)

for mode in "L", "P", "RGBA", "LA", "1":
    picture.convert(mode).save("b.png")
    assert_close(echo.read("u8", "b.png"), picture.convert(mode).convert("RGB"), 0)
Image.fromarray(pixels[0, ..., 0].astype("uint16") * 257).save("b.png")
assert_same(echo.read("grey", "b.png"), pixels[..., 0])

LOSSLESS = {
    "png": {},
    "webp": {"lossless": True},
    "tiff": {"compression": "tiff_lzw"},
}
for suffix, options in {**LOSSLESS, "bmp": {}, "gif": {}}.items():
    for mode in "RGB", "L", "P", "1":
        picture.convert(mode).save(name := f"b.{suffix}", **options)
        assert_close(echo.read("u8", name), Image.open(name).convert("RGB"), 0)
    Path("cut").write_bytes(Path(name).read_bytes()[:-20])
    echo.refuses("cannot decode the image", "u8", "cut")
picture.convert("CMYK").save("b.tiff")
assert_close(echo.read("u8", "b.tiff"), pixels, 0)
for name in "b.webp", "b.gif", "b.tiff":
    picture.save(name, save_all=True, append_images=[ImageOps.invert(picture)])
    assert_close(echo.read("u8", name), Image.open(name).convert("RGB"), 0)
picture.convert("F").save("b.tiff")
echo.refuses("signed or floats", "u8", "b.tiff")

# Ink on a transparent ground equals the same ink on white.
ink = picture.copy()
ink.putalpha(Image.fromarray((x * y * 2).clip(0, 255).astype("uint8")))
keyed = picture.convert("P")
keyed.info["transparency"] = keyed.getpixel((3, 3))
drawings = [(d, s) for d in (ink, ink.convert("LA")) for s in LOSSLESS]
for drawing, suffix in [*drawings, (keyed, "png"), (keyed, "gif")]:
    drawing.save(name := f"b.{suffix}", **LOSSLESS.get(suffix, {}))
    white = Image.new("RGBA", ink.size, "white")
    white.alpha_composite(drawing.convert("RGBA"))
    white.convert("RGB").save("white.png")
    for entry in "u8", "grey":
        assert_same(echo.read(entry, name), echo.read(entry, "white.png"))
ink.save("b.png")
assert_same(echo.read("rgba", "b.png")[0], np.array(ink))
chalk = Image.new("RGBA", ink.size, "white")
chalk.putalpha(ink.getchannel("A"))
chalk.save("b.png")
echo.refuses("white on a transparent ground", "u8", "b.png")

best = {"quality": 100, "subsampling": 0}
for mode, options in ("RGB", {"progressive": True}), ("CMYK", {}):
    picture.convert(mode).save("misnamed.png", "JPEG", **best, **options)
    assert_close(echo.read("u8", "misnamed.png"), pixels, 4)

# Shrinking averages: a fine pattern becomes grey.
stripes = np.tile(np.uint8([0, 255]), (48, 36))
Image.fromarray(stripes).save("b.png")
assert_close(echo.read("grey", "b.png")[..., 2:-2], np.full((16, 20), 127.5), 8)
assert "72x48, stretched to 24x16" in echo.printed

for orientation in range(1, 9):
    exif = Image.Exif()
    exif[0x112] = orientation
    stored = picture.transpose(Image.TRANSPOSE) if orientation > 4 else picture
    stored.save("b.jpg", exif=exif, **best)
    stored.save("b.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open("b.png"))
    assert_close(echo.read("u8", "b.jpg"), upright, 4)
    for suffix, options in LOSSLESS.items():
        stored.save(name := f"b.{suffix}", exif=exif, **options)
        assert_close(echo.read("u8", name), upright, 0)

echo.refuses("float32[1, 10] does not take an image", "vector", "a.png")
echo.refuses("the mean has 2 values for 3 channel(s)", "f32", "a.png", "--mean=1,2")
echo.refuses("the std is zero", "f32", "a.png", "--std=0")
for whole in "a.png", "b.jpg":
    data = Path(whole).read_bytes()
    Path("cut").write_bytes(data[:-40])
    echo.refuses("cannot decode the image", "u8", "cut")
np.save("a.npy", pixels)
echo.refuses("apply only to images", "u8", "a.npy", "--mean=1", status=2)
