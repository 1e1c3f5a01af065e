//===- CallFolder.h - A series of calls as .npy files -----------*- C++ -*-===//
//
// A folder holds the first call's tensors as in0.npy, in1.npy... or out0.npy...
// Folders step1, step2... inside it hold further calls on the same state.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_TOOLS_COMMON_CALLFOLDER_H
#define NNC_TOOLS_COMMON_CALLFOLDER_H

#include "Runner.h"

namespace nnc::tool {

/// Reads the files whose names start with \p Stem, "in" or "out".
Expected<std::vector<Tensors>> readCalls(StringRef Folder, StringRef Stem,
                                         ArrayRef<Parameter> Parameters);

/// Fails if writing so many outputs would replace a file of another kind.
Error checkOutputFolder(StringRef Folder, size_t Steps, size_t Outputs);
/// Also removes the further outputs and steps of an earlier run. There is at
/// least one call.
Error writeOutputs(StringRef Folder, ArrayRef<Tensors> Calls);

/// Runs an entry of \p P on the interpreter, from one folder to another.
Error evaluateFolder(const Program &P, StringRef EntryName,
                     StringRef InputFolder, StringRef OutputFolder);

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_CALLFOLDER_H
