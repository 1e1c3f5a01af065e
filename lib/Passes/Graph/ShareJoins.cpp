//===- ShareJoins.cpp - Extends a concatenation instead of repeating it ---===//
//
//   y = concatenate(a, b), z = concatenate(a, b, c)  =>  z = concatenate(y, c)
//
// A dense block of N layers then has 2N parts, and not N^2 / 2. `fuse` stores y
// inside z.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Passes.h"

#include "compiler/Passes/Lowering/Traits.h"

#include <set>

namespace nnc {

Error shareJoins(Graph &G) {
  for (Function &F : G.Functions) {
    // A convolution could not store into the tensor that it reads.
    std::set<ValueId> Convolved;
    for (const Node &N : F.Nodes)
      if (traitsOf(N).WeightChannelAxis && !N.Operands.empty())
        Convolved.insert(N.Operands[0]);

    std::map<decltype(Node::Operands), const Node *> Joins;
    for (Node &N : F.Nodes) {
      // Each concatenation of codes may rescale them.
      if (N.Operator != "concatenate" || N.Operands.size() < 2 ||
          N.Results.size() != 1 || F.Values[N.Results[0]].Type.Quant)
        continue;
      auto Parts = N.Operands;
      auto Start = Parts;
      Start.pop_back();
      auto Found = Joins.find(Start);
      if (Found != Joins.end() && Found->second->Attrs == N.Attrs)
        N.Operands = {Found->second->Results[0], Parts.back()};
      if (!Convolved.count(N.Results[0]))
        Joins.emplace(std::move(Parts), &N);
    }
  }
  return Error::success();
}

} // namespace nnc
