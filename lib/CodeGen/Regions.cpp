//===- Regions.cpp - Where an entry's buffers lie -------------------------===//

#include "Regions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"

namespace nnc {
namespace {

unsigned positionOf(ArrayRef<Port> Ports, const Buffer *B) {
  return llvm::find_if(Ports, [&](const Port &P) { return P.Memory == B; }) -
         Ports.begin();
}

Location inBank(Argument::Kind Region, int64_t Offset, ArrayRef<int64_t> Cuts) {
  unsigned Bank = llvm::upper_bound(Cuts, Offset) - Cuts.begin();
  return {{Region, Bank}, Offset - (Bank ? Cuts[Bank - 1] : 0)};
}

} // namespace

MemoryPlan layOutState(const Program &P, int64_t BankBytes) {
  MemoryPlanner Planner([](const Buffer *) { return true; });
  for (const Buffer *State : P.States)
    Planner.touch(State);
  return Planner.finish(RegionAlignment, BankBytes);
}

Location Regions::locate(const Buffer *B) const {
  const BankCuts Uncut, &At = Cuts ? *Cuts : Uncut;
  switch (B->Kind) {
  case Storage::Input:
    return {{Argument::Input, positionOf(Owner.Inputs, B)}};
  case Storage::Output:
    return {{Argument::Output, positionOf(Owner.Outputs, B)}};
  case Storage::Constant: {
    // Placing it may add a cut.
    int64_t Offset = Place(B);
    return inBank(Argument::Weights, Offset, At.Weights);
  }
  case Storage::State:
    return inBank(Argument::State, State.offsetOf(B), At.State);
  case Storage::Temporary:
    return inBank(Argument::Arena, Arena.offsetOf(B), At.Arena);
  case Storage::Fault:
    return {{Argument::Fault}};
  default:
    llvm_unreachable("not in global memory");
  }
}

SmallVector<std::pair<Expr, unsigned>> parameterizeFaults(StmtList &Body) {
  llvm::MapVector<Expr, Expr> Variables;
  auto Visit = [&](StmtList &List, auto &Self) -> void {
    for (Stmt &S : List) {
      Self(S.Body, Self);
      Self(S.Else, Self);
      if (S.Form != Stmt::Write || S.Memory->Kind != Storage::Fault ||
          !S.Args[1].is(Op::Const))
        continue;
      Expr &Var = Variables[S.Args[1]];
      S.Args[1] = Var = Var ? Var : makeVariable("message", Scalar::I32);
    }
  };
  Visit(Body, Visit);
  SmallVector<std::pair<Expr, unsigned>> Numbers;
  for (auto [Number, Var] : Variables)
    Numbers.emplace_back(Var, Number.word());
  return Numbers;
}

static std::vector<Expr> expressionsOf(const StmtList &Body) {
  std::vector<Expr> Roots;
  forEachStmt(Body, [&](const Stmt &S) { llvm::append_range(Roots, S.Args); });
  return Roots;
}

Index symbolsOf(const StmtList &Body) {
  Index Symbols;
  llvm::copy_if(collect(expressionsOf(Body), Op::Var),
                std::back_inserter(Symbols), isSymbol);
  return Symbols;
}

SmallVector<std::pair<Expr, Expr>> parameterizeSizes(StmtList &Body) {
  if (symbolsOf(Body).empty())
    return {};
  llvm::DenseSet<Expr> OfData, Seen;
  std::vector<Expr> Work = expressionsOf(Body);
  walk(Work, [&](Expr E) {
    if ((E.is(Op::Var) && !isSymbol(E)) || E.buffer() || E.lanes() > 1 ||
        llvm::any_of(E.operands(), [&](Expr X) { return OfData.contains(X); }))
      OfData.insert(E);
  });
  SmallVector<std::pair<Expr, Expr>> Sizes;
  Substitution With;
  for (size_t I = 0; I < Work.size(); ++I) {
    Expr E = Work[I];
    if (E.is(Op::Const) || !Seen.insert(E).second)
      continue;
    // Sums and multiples stay, as they show how an address is aligned.
    if (OfData.contains(E) || E.type() != Scalar::I32 ||
        LinearForm(E).coefficientOf(E) == 0 || !isHostComputable(E)) {
      llvm::append_range(Work, E.operands());
      continue;
    }
    int64_t Unit = knownDivisor(E);
    Expr Var = makeVariable("size", Scalar::I32, (E / Unit).range());
    Sizes.emplace_back(Var, E / Unit);
    With[E] = Var * Unit;
  }
  substituteIn(Body, With);
  return Sizes;
}

std::string describeOrigins(const Program &P, ArrayRef<unsigned> Origins) {
  constexpr size_t MaxListed = 40;
  std::string Text;
  for (unsigned Position : Origins.take_front(MaxListed))
    Text += "// " + P.Origins[Position].describe() + "\n";
  if (Origins.size() > MaxListed)
    Text += format("// and {} more\n", Origins.size() - MaxListed);
  return Text;
}

std::string functionStem(const Program &P, ArrayRef<Step> Steps) {
  const Stage *Heaviest = nullptr;
  auto Consider = [&](const Stage &S) {
    if (!Heaviest || S.operations() > Heaviest->operations())
      Heaviest = &S;
  };
  for (const Step &S : Steps)
    S.Form == Step::Compute ? Consider(S.Work) : forEachStage(S.Body, Consider);
  if (Heaviest && Heaviest->Form == Stage::Attend)
    return "attention";
  std::string Stem;
  if (Heaviest && !Heaviest->Origins.empty())
    for (char C :
         StringRef(
             P.Origins[Heaviest->MainOrigin.value_or(Heaviest->Origins[0])]
                 .Kind)
             .take_front(32))
      Stem += llvm::isAlnum(C) ? llvm::toLower(C) : '_';
  // These, with a number, name a caller's variables, which would hide the
  // function.
  static constexpr StringRef Variables[] = {
      "arena",  "arena_image", "counter", "input",
      "output", "state",       "weights", "weights_image"};
  bool IsUsable = !Stem.empty() && llvm::isAlpha(Stem[0]) &&
                  !llvm::is_contained(Variables, Stem);
  return IsUsable ? Stem : "copy";
}

} // namespace nnc
