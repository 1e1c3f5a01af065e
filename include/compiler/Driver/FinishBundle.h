//===- FinishBundle.h - What is added to a bundle that runs -----*- C++ -*-===//
//
// These steps come after code generation, because they run or quote its result.
// Each takes the manifest as it stands, complete but for what they add.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_DRIVER_FINISHBUNDLE_H
#define NNC_DRIVER_FINISHBUNDLE_H

#include "compiler/Bundle/BundleWriter.h"
#include "compiler/Driver/Driver.h"

namespace nnc {

/// Adds what \p Options ask for of the following, and commits the bundle.
Error finishBundle(const Program &P, const CompileOptions &Options,
                   BundleWriter &Writer, manifest::ManifestT &Manifest);

/// Gives each entry a test vector for the runtime's self-check, or a
/// cross-check if it is too costly to run here or refuses all the inputs that
/// are tried.
Error addTestVectors(const Program &P, BundleWriter &Writer,
                     manifest::ManifestT &Manifest);

/// Adds NAME.cpp and NAME.h, which hold the whole bundle and declare NAME_load.
Error addEmbedding(StringRef Name, BundleWriter &Writer,
                   manifest::ManifestT &Manifest);

} // namespace nnc

#endif // NNC_DRIVER_FINISHBUNDLE_H
