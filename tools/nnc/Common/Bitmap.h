//===- Bitmap.h - Decodes picture files -------------------------*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_BITMAP_H
#define NNC_TOOLS_COMMON_BITMAP_H

#include "compiler/Support/Error.h"

#include <vector>

namespace nnc::tool {

/// A picture as its file stores it.
struct Bitmap {
  static constexpr int Channels = 4;

  int Width = 0;
  int Height = 0;
  /// Rows of RGBA pixels, whose colours are not multiplied by alpha.
  std::vector<uint8_t> Pixels = {};
  /// Exif's number, 1 to 8, for what turns the pixels upright; 1 is nothing.
  int Orientation = 1;
};

/// Whether \p File starts as a JPEG, PNG, WebP, BMP, GIF or TIFF file does.
bool isImage(StringRef File);

/// The first frame or page of \p File.
Expected<Bitmap> decodeImage(StringRef File);

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_BITMAP_H
