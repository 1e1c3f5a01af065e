//===- Initializers.cpp - Runs `call_once` at compile time ----------------===//
//
// Converters start every entry with one call of a function that gives each
// variable its first value. Where that holds, those values become the state's
// initial contents, and no run has to ask whether it is the first.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Lowering/Lowering.h"
#include "compiler/Passes/Passes.h"

namespace nnc {
namespace {

bool mayTouchState(const Node &N) {
  return N.Attrs.count("variable") || !N.callees().empty();
}

/// The function that a well-formed `call_once` calls; empty for other nodes.
StringRef initializerOf(const Node &N) {
  bool IsPlain = N.Operator == "call_once" && N.Operands.empty() &&
                 N.Results.empty() && N.Attrs.size() == 1;
  return IsPlain ? N.stringAttr("function") : "";
}

/// The function that runs before anything else can touch the state, if any.
StringRef commonInitializer(const Graph &G) {
  StringRef Common;
  for (const Function &F : G.Functions) {
    auto First = llvm::find_if(F.Nodes, mayTouchState);
    if (!F.IsEntry || First == F.Nodes.end())
      continue;
    StringRef Name = initializerOf(*First);
    if (Name.empty() || (!Common.empty() && Name != Common))
      return "";
    Common = Name;
  }
  return Common;
}

/// The variables of \p G once \p Initializer has run, if it computes their
/// values from constants. If it is faulty, lowering will say so later.
std::optional<std::vector<Variable>> runInitializer(const Graph &G,
                                                    Function Initializer) {
  if (!Initializer.Results.empty())
    return std::nullopt;
  std::vector<std::string> Assigned;
  for (Node &N : std::exchange(Initializer.Nodes, {})) {
    if (N.Operator == "assign_variable" && N.Operands.size() == 1 &&
        N.Operands[0] != NoValue && N.Results.empty() && N.Attrs.size() == 1) {
      Assigned.push_back(N.stringAttr("variable").str());
      Initializer.Results.push_back(N.Operands[0]);
    } else if (mayTouchState(N)) {
      return std::nullopt;
    } else {
      Initializer.Nodes.push_back(std::move(N));
    }
  }

  Graph Pure{{std::move(Initializer)}, {}};
  Program Scratch;
  Lowering L(Pure, Scratch);
  auto Values = llvm::expectedToOptional(L.call(Pure.Functions[0].Name, {}));
  if (!Values)
    return std::nullopt;
  std::vector<Variable> Variables = G.Variables;
  llvm::StringMap<Variable *> ByName;
  for (Variable &V : Variables)
    ByName[V.Name] = &V;
  for (auto [Name, First] : llvm::zip(Assigned, *Values)) {
    Variable *V = ByName.lookup(Name);
    if (!V || First.type() != V->Type.Element || First.shape() != V->Type.Dims)
      return std::nullopt;
    V->Initial = L.evaluate(First);
    if (!V->Initial)
      return std::nullopt;
  }
  return Variables;
}

} // namespace

Error runInitializers(Graph &G) {
  std::string Name = commonInitializer(G).str();
  if (Name.empty())
    return Error::success();
  if (auto Variables = runInitializer(G, *G.findFunction(Name))) {
    G.Variables = std::move(*Variables);
    for (Function &F : G.Functions)
      llvm::erase_if(F.Nodes,
                     [&](const Node &N) { return initializerOf(N) == Name; });
  }
  return Error::success();
}

} // namespace nnc
