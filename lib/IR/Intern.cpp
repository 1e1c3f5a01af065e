//===- Intern.cpp - The memory behind expressions and buffers -------------===//

#include "ExprInternal.h"
#include "compiler/IR/ExprScope.h"
#include "compiler/IR/Program.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/Allocator.h"

#include <deque>

namespace nnc {

/// A node with its hash, which spares most probes a visit to the node.
struct HashedNode {
  const ExprNode *Node;
  unsigned Hash;
};

static unsigned hashOf(const ExprNode &N) {
  uint64_t Hash = uint64_t(N.Kind) << 16 ^ uint64_t(N.Type) << 8 ^ N.Lanes;
  auto Mix = [&](uint64_t Part) {
    Hash = (Hash ^ Hash >> 29 ^ Part) * 0x9E3779B97F4A7C15;
  };
  Mix(0);
  Mix(N.Immediate);
  Mix(reinterpret_cast<uintptr_t>(N.Source));
  for (Expr Operand : N.Operands)
    Mix(Operand.node()->Id);
  return Hash >> 32;
}

struct NodeByStructure {
  using Pointer = llvm::DenseMapInfo<const ExprNode *>;
  static HashedNode getEmptyKey() { return {Pointer::getEmptyKey(), 0}; }
  static HashedNode getTombstoneKey() {
    return {Pointer::getTombstoneKey(), 0};
  }
  static unsigned getHashValue(HashedNode Key) { return Key.Hash; }
  static bool isEqual(HashedNode Left, HashedNode Right) {
    const ExprNode *A = Left.Node, *B = Right.Node;
    if (Left.Hash != Right.Hash || B == Pointer::getEmptyKey() ||
        B == Pointer::getTombstoneKey())
      return A == B;
    return A->Kind == B->Kind && A->Type == B->Type && A->Lanes == B->Lanes &&
           A->Immediate == B->Immediate && A->Source == B->Source &&
           A->Name == B->Name && A->Operands == B->Operands;
  }
};

/// What an ExprScope, or a thread, owns.
struct ExprPool {
  explicit ExprPool(const ExprPool *Outer)
      : Outer(Outer), FirstId(Outer ? Outer->NextId : 0), NextId(FirstId) {}

  const ExprPool *Outer;
  unsigned FirstId, NextId;
  llvm::BumpPtrAllocator Memory;
  llvm::DenseSet<HashedNode, NodeByStructure> Nodes;
  std::deque<Buffer> Buffers;

  const ExprNode *find(HashedNode Key) const {
    if (auto It = Nodes.find(Key); It != Nodes.end())
      return It->Node;
    auto IsOlder = [&](Expr E) { return E.node()->Id < FirstId; };
    return Outer && llvm::all_of(Key.Node->Operands, IsOlder) ? Outer->find(Key)
                                                              : nullptr;
  }

  ExprNode *copy(const ExprNode &Node) {
    auto *New = new (Memory) ExprNode(Node);
    New->Operands = ArrayRef<Expr>(Node.Operands).copy(Memory);
    New->Name = Node.Name.copy(Memory);
    New->Id = NextId++;
    New->Depth = 0;
    New->Youngest = Node.Kind == Op::Var ? New->Id : 0;
    for (Expr Operand : Node.Operands) {
      New->Depth = std::max(New->Depth, Operand.node()->Depth + 1);
      New->Youngest = std::max(New->Youngest, Operand.node()->Youngest);
    }
    return New;
  }
};

namespace {

/// This thread's innermost. What is made outside any scope lasts as long as the
/// thread.
ExprPool *&pool() {
  static thread_local ExprPool Outermost(nullptr);
  static thread_local ExprPool *Innermost = &Outermost;
  return Innermost;
}

/// Tight bounds on biases and tables prove that sums cannot overflow. Weights
/// use their type's whole range, so reading them would gain nothing.
constexpr int64_t MaxElementsToBound = 1 << 16;

Range boundElements(const Buffer &B) {
  Range All = rangeOf(B.Element);
  if (B.Kind != Storage::Constant || !isInteger(B.Element))
    return {std::max(All.Min, B.Values.Min), std::min(All.Max, B.Values.Max)};
  if (B.Formula)
    return B.Formula.range();
  if (B.size() == 0 || B.size() > MaxElementsToBound)
    return All;
  Range Found{All.Max, All.Min};
  for (int64_t I = 0, Size = B.size(); I < Size; ++I) {
    int64_t Value = B.Contents.intAt(B.Element, I);
    Found = {std::min(Found.Min, Value), std::max(Found.Max, Value)};
  }
  return Found;
}

} // namespace

ExprScope::ExprScope()
    : Own(new ExprPool(pool())), Previous(std::exchange(pool(), Own)) {}

ExprScope::ExprScope(const ExprScope *Outer)
    : Own(new ExprPool(Outer->Own)), Previous(std::exchange(pool(), Own)) {}

ExprScope::~ExprScope() {
  pool() = Previous;
  delete Own;
}

Expr intern(const ExprNode &Node) {
  ExprPool &P = *pool();
  unsigned Hash = hashOf(Node);
  if (const ExprNode *Known = P.find({&Node, Hash}))
    return Expr(Known);
  ExprNode *New = P.copy(Node);
  New->Values = inferRange(Node);
  P.Nodes.insert({New, Hash});
  return Expr(New);
}

Expr makeVariable(StringRef Name, Scalar Type, Range Values, unsigned Lanes) {
  Range All = rangeOf(Type);
  Values = {std::max(Values.Min, All.Min), std::min(Values.Max, All.Max)};
  return Expr(
      pool()->copy({Op::Var, Type, Lanes, {}, 0, nullptr, Name, Values}));
}

Expr makeSymbol(StringRef Name, Range Values) {
  return Expr(
      pool()->copy({Op::Var, Scalar::I32, 1, {}, true, nullptr, Name, Values}));
}

const Buffer *Buffer::create(Buffer Description) {
  Description.Values = boundElements(Description);
  return &pool()->Buffers.emplace_back(std::move(Description));
}

} // namespace nnc
