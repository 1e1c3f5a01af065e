//===- SharedLibrary.h - Libraries that are loaded on first use -*- C++ -*-===//
//
// The decoders of WebP, TIFF and WAV bring two dozen libraries with them. nnc
// loads one only for such a file, so that it can be copied to a machine that
// has none. The build defines their sonames: NNC_TIFF_LIBRARY and so on.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_TOOLS_COMMON_SHAREDLIBRARY_H
#define NNC_TOOLS_COMMON_SHAREDLIBRARY_H

#include "compiler/Support/Error.h"

#include <dlfcn.h>

namespace nnc::tool {

/// The library stays loaded.
inline Expected<void *> loadLibrary(const char *Soname) {
  void *Library = dlopen(Soname, RTLD_NOW);
  NNC_REQUIRE(Library, "this format needs a library: {}", StringRef(dlerror()));
  return Library;
}

} // namespace nnc::tool

/// The function \p Name of a loaded library, with the type of its declaration.
#define NNC_FUNCTION(Library, Name)                                            \
  reinterpret_cast<decltype(&(Name))>(dlsym(Library, #Name))

#endif // NNC_TOOLS_COMMON_SHAREDLIBRARY_H
