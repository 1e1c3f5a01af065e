//===- ByteStream.h - A file in memory, for decoders' callbacks -*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_BYTESTREAM_H
#define NNC_TOOLS_COMMON_BYTESTREAM_H

#include "llvm/ADT/StringRef.h"

#include <cstdio>

namespace nnc::tool {

struct ByteStream {
  llvm::StringRef Bytes;
  uint64_t Position = 0;
  /// Whether a read found nothing left.
  bool Overran = false;

  static ByteStream &of(void *Handle) {
    return *static_cast<ByteStream *>(Handle);
  }

  size_t read(void *To, size_t Count) {
    llvm::StringRef Piece = Bytes.substr(Position, Count);
    std::copy(Piece.begin(), Piece.end(), static_cast<char *>(To));
    Position += Piece.size();
    Overran |= Count > 0 && Piece.empty();
    return Piece.size();
  }

  /// As lseek().
  uint64_t seek(uint64_t Offset, int Whence) {
    return Position = Offset + (Whence == SEEK_CUR   ? Position
                                : Whence == SEEK_END ? Bytes.size()
                                                     : 0);
  }
};

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_BYTESTREAM_H
