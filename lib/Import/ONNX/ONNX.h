//===- ONNX.h - Reads ONNX models -------------------------------*- C++ -*-===//

#ifndef NNC_LIB_IMPORT_ONNX_ONNX_H
#define NNC_LIB_IMPORT_ONNX_ONNX_H

#include "compiler/Import/Import.h"

namespace nnc::onnx {

/// Whether \p File starts as an ONNX model does. It has no magic number.
bool isModel(StringRef File);

/// \p Path locates external data; without one, a model may have none.
Expected<Graph> readModel(ArrayRef<uint8_t> File, StringRef Path,
                          const ImportOptions &Options);

std::vector<OperatorSupport> listOperators();

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_ONNX_H
