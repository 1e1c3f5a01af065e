//===- Labels.h - The names of classes --------------------------*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_LABELS_H
#define NNC_TOOLS_COMMON_LABELS_H

#include "compiler/Support/Error.h"

#include <vector>

namespace nnc::tool {

/// One label for each of \p Classes, from a file in any form that
/// docs/command-line.md lists. Classes that it leaves out get an empty label.
/// Where only one side counts a background class, a note says so; any other
/// mismatch, and any doubt about which class a label names, is an error.
Expected<std::vector<std::string>> parseLabels(StringRef File, size_t Classes);

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_LABELS_H
