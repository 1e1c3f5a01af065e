//===- Files.h - Files as the tools read them -------------------*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_FILES_H
#define NNC_TOOLS_COMMON_FILES_H

#include "compiler/IR/Type.h"
#include "compiler/Support/Files.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc::tool {

/// An error does not name the file: the caller does.
inline Expected<Data> readFile(StringRef Path) {
  NNC_LET(File, mapFile(Path));
  ArrayRef<uint8_t> Bytes = llvm::arrayRefFromStringRef(File->getBuffer());
  return Data(std::move(File), Bytes);
}

inline StringRef textOf(const Data &Bytes) {
  return llvm::toStringRef(Bytes.bytes());
}

using nnc::withContext;

/// \p Result, with "Context: " before its message if it is a failure.
template <typename T>
Expected<T> withContext(Expected<T> Result, StringRef Context) {
  if (!Result)
    return withContext(Result.takeError(), Context);
  return Result;
}

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_FILES_H
