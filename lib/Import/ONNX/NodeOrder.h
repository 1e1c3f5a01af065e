//===- NodeOrder.h - Which nodes to read, and in what order -----*- C++ -*-===//

#ifndef NNC_LIB_IMPORT_ONNX_NODEORDER_H
#define NNC_LIB_IMPORT_ONNX_NODEORDER_H

#include "GraphReader.h"

namespace nnc::onnx {

struct NodeOrder {
  /// The nodes that the outputs need, each after those that it reads. That is
  /// the file's order if it can be: some tools write their nodes unsorted.
  std::vector<int> Positions;
  /// The names that those nodes and the outputs read.
  llvm::StringSet<> Used;
  /// How many nodes and names were looked at.
  size_t Work = 0;
};

NodeOrder orderNodes(const Messages<schema::Node> &Nodes,
                     ArrayRef<StringRef> Outputs);

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_NODEORDER_H
