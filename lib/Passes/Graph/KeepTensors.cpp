//===- KeepTensors.cpp - Makes inner tensors outputs ----------------------===//

#include "compiler/Passes/Passes.h"

#include "llvm/ADT/DenseSet.h"

#include <set>

namespace nnc {

void keepResults(Graph &G,
                 function_ref<bool(const Node &, const Value &)> Wanted) {
  for (Function &F : G.Functions) {
    if (!F.IsEntry)
      continue;
    llvm::DenseSet<ValueId> Outputs(F.Results.begin(), F.Results.end());
    for (const Node &N : F.Nodes)
      for (ValueId Id : N.Results) {
        if (!Wanted(N, F.Values[Id]) || Outputs.contains(Id))
          continue;
        F.Results.push_back(Id);
        if (!F.ResultAliases.empty())
          F.ResultAliases.push_back(F.Values[Id].Name);
      }
  }
}

Error keepNamedResults(Graph &G, ArrayRef<std::string> Names) {
  for (const std::string &Name : Names) {
    bool Found = false;
    keepResults(G, [&](const Node &, const Value &V) {
      Found |= V.Name == Name;
      return V.Name == Name;
    });
    NNC_REQUIRE(Found,
                "no operator of an entry computes a tensor {}; `nnc inspect "
                "--operators` lists them",
                quoteName(Name));
  }
  return Error::success();
}

static bool nameOperatorsIn(Function &F, StringRef Name) {
  bool Found = F.IsEntry && llvm::is_contained(F.ArgumentAliases, Name);
  auto HasName = [&](ValueId Id) { return F.Values[Id].Name == Name; };
  Found |= F.IsEntry && llvm::any_of(F.Arguments, HasName);
  // One operator of the model may have become several nodes.
  llvm::DenseSet<int> Operators;
  for (const Node &N : F.Nodes)
    if (N.Source.Name == Name || llvm::any_of(N.Results, HasName))
      Operators.insert(N.Source.Index);
  for (Node &N : F.Nodes)
    if (Operators.contains(N.Source.Index))
      N.Source.Name = Name;
  return Found || !Operators.empty();
}

Error nameOperatorsAfter(Graph &G, ArrayRef<std::string> Names) {
  for (const std::string &Name : Names) {
    bool Found = false;
    for (Function &F : G.Functions)
      Found |= nameOperatorsIn(F, Name);
    NNC_REQUIRE(Found,
                "there is no input, operator or computed tensor {}; `nnc "
                "inspect --operators` lists them",
                quoteName(Name));
  }
  return Error::success();
}

Error keepAllResults(Graph &G) {
  // Of the nodes that one operator became, those with names give its results.
  std::set<std::pair<int, StringRef>> HaveNames;
  for (const Function &F : G.Functions)
    for (const Node &N : F.Nodes)
      for (ValueId Id : N.Results)
        if (!F.Values[Id].Name.empty())
          HaveNames.emplace(N.Source.Index, N.Source.Name);
  keepResults(G, [&](const Node &N, const Value &V) {
    return !V.Name.empty() || !HaveNames.count({N.Source.Index, N.Source.Name});
  });
  return Error::success();
}

} // namespace nnc
