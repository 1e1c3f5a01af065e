//===- NameTable.cpp - The names in one function's text -------------------===//

#include "compiler/KernelIR/NameTable.h"

namespace nnc {

std::string NameTable::fresh(StringRef Hint) {
  return format("{}{}", Hint, HintCounts[Hint]++);
}

const std::string &NameTable::nameOf(const void *Key, StringRef Hint) {
  std::string &Name = Names[Key];
  if (Name.empty())
    Name = fresh(Hint.rtrim("0123456789"));
  return Name;
}

std::string NameTable::bind(const Stmt &S) {
  BindOrder.push_back(S.Args[0]);
  return Bound[S.Args[0]] = fresh(S.Text);
}

void NameTable::inScope(function_ref<void()> Body) {
  size_t Outer = BindOrder.size();
  Body();
  for (; BindOrder.size() > Outer; BindOrder.pop_back())
    Bound.erase(BindOrder.back());
}

} // namespace nnc
