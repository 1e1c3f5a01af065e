//===- Bitmap.cpp - Decodes picture files ---------------------------------===//

#include "Bitmap.h"
#include "ByteStream.h"
#include "SharedLibrary.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Endian.h"

#include <stb_image.h>
#include <tiffio.h>
#include <webp/demux.h>

namespace nnc::tool {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view JpegMagic = "\xFF\xD8",
                           PngMagic = "\x89PNG\r\n\x1A\n",
                           ExifMagic = "Exif\0\0"sv;

bool hasMagic(StringRef File, std::string_view Magic) {
  return File.consume_front(Magic);
}

bool isTiff(StringRef File) {
  // In both byte orders; '+' is BigTIFF.
  constexpr std::string_view Magics[] = {"II*\0"sv, "MM\0*"sv, "II+\0"sv,
                                         "MM\0+"sv};
  return llvm::is_contained(Magics, std::string_view(File.take_front(4)));
}

bool isWebP(StringRef File) {
  return hasMagic(File, "RIFF") && File.substr(8, 4) == "WEBP";
}

/// A damaged header must not ask for minutes of decoding.
Error checkPictureSize(uint64_t Width, uint64_t Height) {
  constexpr uint64_t MaxPixels = 1 << 28;
  NNC_REQUIRE(Width * Height > 0 && Width * Height <= MaxPixels,
              "it has {}x{} pixels, and the limit is {} in all", Width, Height,
              MaxPixels);
  return Error::success();
}

Bitmap copyBitmap(int Width, int Height, const uint8_t *Pixels) {
  return {Width,
          Height,
          {Pixels, Pixels + size_t(Width) * Height * Bitmap::Channels}};
}

/// The Exif data of a JPEG, which is in one of the segments at its start.
StringRef exifOfJpeg(StringRef File) {
  File = File.drop_front(JpegMagic.size());
  // A marker may have any number of 0xFF before it.
  while (File.consume_front("\xFF") &&
         (File = File.ltrim('\xFF')).size() >= 3) {
    size_t End = 1 + llvm::support::endian::read16be(File.data() + 1);
    StringRef Segment = File.slice(3, End);
    if (File[0] == '\xE1' && hasMagic(Segment, ExifMagic))
      return Segment;
    File = File.substr(End);
  }
  return {};
}

/// A chunk of a PNG is its length, its type, its data and a checksum.
StringRef exifOfPng(StringRef File) {
  constexpr size_t FieldBytes = 4;
  for (File = File.drop_front(PngMagic.size());
       File.size() >= 2 * FieldBytes;) {
    size_t Length = llvm::support::endian::read32be(File.data());
    if (File.substr(FieldBytes, FieldBytes) == "eXIf")
      return File.substr(2 * FieldBytes, Length);
    File = File.substr(Length + 3 * FieldBytes);
  }
  return {};
}

/// Exif data is laid out as a TIFF file: a directory of 12-byte fields.
int orientationIn(StringRef Exif) {
  Exif.consume_front(ExifMagic);
  // Reads beyond the end give zero.
  llvm::DataExtractor Fields(Exif, /*IsLittleEndian=*/hasMagic(Exif, "II"), 4);
  auto U16 = [&](uint64_t At) { return Fields.getU16(&At); };
  uint64_t At = 4, Directory = Fields.getU32(&At);
  for (uint64_t I = 0; I < U16(Directory); ++I) {
    uint64_t Field = Directory + 2 + 12 * I, Value = Field + 8;
    if (U16(Field) == TIFFTAG_ORIENTATION)
      return U16(Field + 2) == TIFF_LONG ? int(Fields.getU32(&Value))
                                         : U16(Value);
  }
  return ORIENTATION_TOPLEFT;
}

/// JPEG, PNG, BMP and GIF.
Expected<Bitmap> decodeWithStb(StringRef File) {
  int Width = 0, Height = 0, Channels = 0;
  if (stbi_info_from_memory(File.bytes_begin(),
                            int(File.take_front(INT32_MAX).size()), &Width,
                            &Height, &Channels))
    // A BMP whose top row comes first has a negative height.
    NNC_TRY(checkPictureSize(Width, std::abs(int64_t(Height))));
  const stbi_io_callbacks Callbacks = {
      [](void *S, char *To, int N) {
        return int(ByteStream::of(S).read(To, N));
      },
      [](void *S, int N) { ByteStream::of(S).seek(N, SEEK_CUR); },
      [](void *S) {
        return int(ByteStream::of(S).Position >=
                   ByteStream::of(S).Bytes.size());
      }};
  ByteStream Stream{File};
  std::unique_ptr<uint8_t, void (*)(void *)> Decoded(
      stbi_load_from_callbacks(&Callbacks, &Stream, &Width, &Height, &Channels,
                               Bitmap::Channels),
      stbi_image_free);
  // stb takes the missing end of a BMP or a GIF for black.
  NNC_REQUIRE(!Stream.Overran, "the file is truncated");
  NNC_REQUIRE(Decoded, "{}", StringRef(stbi_failure_reason()));
  NNC_TRY(checkPictureSize(Width, Height));
  Bitmap B = copyBitmap(Width, Height, Decoded.get());
  B.Orientation = orientationIn(hasMagic(File, JpegMagic)  ? exifOfJpeg(File)
                                : hasMagic(File, PngMagic) ? exifOfPng(File)
                                                           : StringRef());
  return B;
}

/// The decoder for animations reads still pictures too.
Expected<Bitmap> decodeWebP(StringRef File) {
  NNC_LET(WebP, loadLibrary(NNC_WEBPDEMUX_LIBRARY));
  WebPData Encoded{File.bytes_begin(), File.size()};
  std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder *)> Decoder(
      NNC_FUNCTION(WebP, WebPAnimDecoderNewInternal)(&Encoded, nullptr,
                                                     WEBP_DEMUX_ABI_VERSION),
      NNC_FUNCTION(WebP, WebPAnimDecoderDelete));
  constexpr const char *Damaged = "the WebP data is truncated or damaged";
  WebPAnimInfo Info{};
  NNC_REQUIRE(NNC_FUNCTION(WebP, WebPAnimDecoderGetInfo)(Decoder.get(), &Info),
              Damaged);
  NNC_TRY(checkPictureSize(Info.canvas_width, Info.canvas_height));
  uint8_t *Frame = nullptr;
  int Milliseconds = 0;
  NNC_REQUIRE(NNC_FUNCTION(WebP, WebPAnimDecoderGetNext)(Decoder.get(), &Frame,
                                                         &Milliseconds),
              Damaged);
  Bitmap B = copyBitmap(int(Info.canvas_width), int(Info.canvas_height), Frame);
  if (WebPChunkIterator Exif; NNC_FUNCTION(WebP, WebPDemuxGetChunk)(
          NNC_FUNCTION(WebP, WebPAnimDecoderGetDemuxer)(Decoder.get()), "EXIF",
          1, &Exif))
    B.Orientation = orientationIn(llvm::toStringRef(
        ArrayRef<uint8_t>(Exif.chunk.bytes, Exif.chunk.size)));
  return B;
}

/// libtiff's latest complaint.
char TiffProblem[256];

TIFF *openTiff(void *Library, ByteStream &Stream) {
  NNC_FUNCTION(Library, TIFFSetWarningHandler)(nullptr);
  NNC_FUNCTION(Library, TIFFSetErrorHandler)
  ([](const char *, const char *Pattern, va_list Values) {
    std::vsnprintf(TiffProblem, sizeof(TiffProblem), Pattern, Values);
  });
  return NNC_FUNCTION(Library, TIFFClientOpen)(
      "TIFF", "rm", &Stream,
      [](void *S, void *To, tmsize_t N) {
        return tmsize_t(ByteStream::of(S).read(To, N));
      },
      /*write=*/[](void *, void *, tmsize_t) { return tmsize_t(0); },
      [](void *S, toff_t Offset, int Whence) {
        return toff_t(ByteStream::of(S).seek(Offset, Whence));
      },
      /*close=*/[](void *) { return 0; },
      [](void *S) { return toff_t(ByteStream::of(S).Bytes.size()); }, nullptr,
      nullptr);
}

/// Has libtiff pass the alpha channel on as it is stored, and returns whether
/// the stored colours are multiplied by it.
Expected<bool> prepareTiffAlpha(void *Library, TIFF *Tiff) {
  auto GetField = NNC_FUNCTION(Library, TIFFGetFieldDefaulted);
  uint16_t Extras = 0, *Kinds = nullptr, Colours = 0, Bits = 0;
  GetField(Tiff, TIFFTAG_EXTRASAMPLES, &Extras, &Kinds);
  if (Extras == 0 || Kinds[0] == EXTRASAMPLE_UNSPECIFIED)
    return false;
  GetField(Tiff, TIFFTAG_PHOTOMETRIC, &Colours);
  GetField(Tiff, TIFFTAG_BITSPERSAMPLE, &Bits);
  // libtiff drops the alpha of all others.
  NNC_REQUIRE(Colours == PHOTOMETRIC_RGB ||
                  (Colours == PHOTOMETRIC_MINISBLACK && Bits == 8),
              "a TIFF with transparency must be RGB or 8-bit grey");
  bool IsPremultiplied = Kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  std::vector<uint16_t> AsStored(Kinds, Kinds + Extras);
  AsStored[0] = EXTRASAMPLE_ASSOCALPHA;
  NNC_FUNCTION(Library, TIFFSetField)
  (Tiff, TIFFTAG_EXTRASAMPLES, int(Extras), AsStored.data());
  return IsPremultiplied;
}

Expected<Bitmap> decodeTiff(StringRef File) {
  NNC_LET(Library, loadLibrary(NNC_TIFF_LIBRARY));
  ByteStream Stream{File};
  std::unique_ptr<TIFF, void (*)(TIFF *)> Tiff(
      openTiff(Library, Stream), NNC_FUNCTION(Library, TIFFClose));
  NNC_REQUIRE(Tiff, "{}", StringRef(TiffProblem));
  auto GetField = NNC_FUNCTION(Library, TIFFGetFieldDefaulted);
  uint32_t Width = 0, Height = 0;
  uint16_t Orientation = ORIENTATION_TOPLEFT, Samples = SAMPLEFORMAT_UINT;
  GetField(Tiff.get(), TIFFTAG_IMAGEWIDTH, &Width);
  GetField(Tiff.get(), TIFFTAG_IMAGELENGTH, &Height);
  GetField(Tiff.get(), TIFFTAG_ORIENTATION, &Orientation);
  GetField(Tiff.get(), TIFFTAG_SAMPLEFORMAT, &Samples);
  NNC_TRY(checkPictureSize(Width, Height));
  NNC_REQUIRE(Samples == SAMPLEFORMAT_UINT || Samples == SAMPLEFORMAT_VOID,
              "its samples are signed or floats, so black and white are not "
              "defined; save it as .npy");
  NNC_LET(IsPremultiplied, prepareTiffAlpha(Library, Tiff.get()));

  // libtiff can mirror but not transpose, so it is asked for the stored order.
  std::vector<uint32_t> Raster(size_t(Width) * Height);
  NNC_REQUIRE(NNC_FUNCTION(Library, TIFFReadRGBAImageOriented)(
                  Tiff.get(), Width, Height, Raster.data(), Orientation,
                  /*stop on error=*/1),
              "{}", StringRef(TiffProblem));
  Bitmap B{int(Width), int(Height), {}, Orientation};
  B.Pixels.reserve(Raster.size() * Bitmap::Channels);
  for (uint32_t Pixel : Raster) {
    uint32_t Alpha = TIFFGetA(Pixel);
    for (uint32_t Colour : {TIFFGetR(Pixel), TIFFGetG(Pixel), TIFFGetB(Pixel)})
      B.Pixels.push_back(
          IsPremultiplied && Alpha > 0
              ? std::min((Colour * 255 + Alpha / 2) / Alpha, 255U)
              : Colour);
    B.Pixels.push_back(Alpha);
  }
  return B;
}

} // namespace

bool isImage(StringRef File) {
  return hasMagic(File, JpegMagic) || hasMagic(File, PngMagic) ||
         hasMagic(File, "BM") || hasMagic(File, "GIF8") || isWebP(File) ||
         isTiff(File);
}

Expected<Bitmap> decodeImage(StringRef File) {
  Expected<Bitmap> B = isWebP(File)   ? decodeWebP(File)
                       : isTiff(File) ? decodeTiff(File)
                                      : decodeWithStb(File);
  if (!B)
    return withContext(B.takeError(), "cannot decode the image");
  return B;
}

} // namespace nnc::tool
