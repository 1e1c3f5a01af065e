//===- Graph.cpp - The graph level ----------------------------------------===//

#include "compiler/IR/Graph.h"

namespace nnc {

StringRef Node::stringAttr(StringRef Name) const {
  auto It = Attrs.find(std::string_view(Name));
  const auto *Text =
      It == Attrs.end() ? nullptr : std::get_if<std::string>(&It->second);
  return Text ? *Text : StringRef();
}

SmallVector<StringRef, 2> Node::callees() const {
  SmallVector<StringRef, 2> Names;
  for (StringRef Attr : {"function", "then", "else", "condition", "body"})
    if (Attrs.count(std::string_view(Attr)))
      Names.push_back(stringAttr(Attr));
  return Names;
}

const Function *Graph::findFunction(StringRef Name) const {
  for (const Function &F : Functions)
    if (F.Name == Name)
      return &F;
  return nullptr;
}

int64_t Graph::constantBytes() const {
  size_t Bytes = 0;
  for (const Function &F : Functions)
    for (const Value &V : F.Values)
      Bytes += V.Constant.bytes().size();
  for (const Variable &V : Variables)
    Bytes += V.Initial.bytes().size();
  return int64_t(Bytes);
}

} // namespace nnc
