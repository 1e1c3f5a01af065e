//===- ListOperators.cpp - Writes docs/operators.md -----------------------===//

#include "Command.h"

#include "compiler/Import/Import.h"
#include "compiler/Passes/Lowering/Lowering.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc {
namespace {

Error runListOperators();
Command ListOperators("list-operators", "Print the text of docs/operators.md",
                      runListOperators);

constexpr StringRef Preface = R"(# Operators

What each operator of a model becomes. A supported operator runs on every back end. A model with others is refused in
one message that lists each cause, unless no output depends on them. [models.md](models.md) gives the limits.

This page is generated from the compiler's tables: `build/bin/nnc-test list-operators > docs/operators.md`.
)";

Error printFormat(FormatSupport &Format, llvm::raw_ostream &OS) {
  llvm::sort(Format.Operators,
             [](auto &A, auto &B) { return A.Name < B.Name; });
  std::map<StringRef, std::vector<std::string>> ByRefusal;
  std::string Rows;
  size_t Supported = 0;
  for (const auto &[Name, Operator, Refusal] : Format.Operators) {
    if (!Refusal.empty()) {
      ByRefusal[Refusal].push_back("`" + Name + "`");
      continue;
    }
    SmallVector<StringRef> Choices;
    llvm::SplitString(Operator, Choices);
    for (StringRef Choice : Choices)
      NNC_REQUIRE(findOperator(Choice),
                  "the entry for {} names {}, which is no operator", Name,
                  Choice);
    ++Supported;
    Rows +=
        format("| `{}` | {} |\n", Name,
               Operator.empty() ? "none: resolved as the model is read"
                                : format("`{}`", llvm::join(Choices, "`, `")));
  }
  OS << format("\n## {}: {} supported\n\n", Format.Name, Supported)
     << "| operator | graph operator |\n|---|---|\n"
     << Rows << format("\n## {}: refused\n\n", Format.Name)
     << "| reason | operators |\n|---|---|\n";
  for (const auto &[Refusal, Names] : ByRefusal)
    OS << format("| {} | {} |\n", Refusal, llvm::join(Names, ", "));
  return Error::success();
}

std::string spellCount(unsigned Least, unsigned Most) {
  if (Most == Operator::Variadic)
    return Least == 0 || Least == Most ? "any" : format("{} or more", Least);
  return Least == Most ? format("{}", Least) : format("{} to {}", Least, Most);
}

Error printGraphOperators(llvm::raw_ostream &OS) {
  std::map<StringRef, const Operator *> Sorted;
  for (ArrayRef<Operator> Family : {
#define NNC_FAMILY(Name) Name##Operators(),
#include "compiler/Passes/Lowering/Families.def"
       })
    for (const Operator &Row : Family)
      NNC_REQUIRE(Sorted.emplace(Row.Name, &Row).second,
                  "the operator {} has two rows", Row.Name);
  OS << "\n## Graph operators\n\nThese are the names in [`.nnir`](nnir.md). "
        "Each one's function in `lib/Passes/Lowering` describes its "
        "attributes.\n\n| operator | operands | results |\n|---|---|---|\n";
  for (auto [Name, Row] : Sorted)
    OS << format("| `{}` | {} | {} |\n", Name,
                 spellCount(Row->Required, Row->MaxOperands),
                 spellCount(Row->Results, Row->Results));
  return Error::success();
}

Error runListOperators() {
  llvm::outs() << Preface;
  for (FormatSupport &Format : supportedFormats())
    NNC_TRY(printFormat(Format, llvm::outs()));
  return printGraphOperators(llvm::outs());
}

} // namespace
} // namespace nnc
