//===- WorkGroup.cpp - Runs kernel IR for one work-group ------------------===//

#include "WorkGroup.h"

namespace nnc::simulator {

WorkGroup::WorkGroup(GroupMemory &Memory, int Items, int64_t Number,
                     const llvm::DenseMap<Expr, Word> &Parameters)
    : Memory(Memory), Items(Items), Number(Number), Active(Items, true) {
  for (const auto &[Var, Value] : Parameters)
    Variables[Var.node()] = Values(Items, Value);
}

SmallVector<uint8_t, 64> WorkGroup::bytesOf(const Values &V, Scalar Type,
                                            unsigned Lanes, int Item) const {
  SmallVector<uint8_t, 64> Bytes(Lanes * byteSize(Type));
  for (unsigned Lane = 0; Lane < Lanes; ++Lane)
    writeWord(Type, Bytes.data(), Lane, at(V, Lane, Item));
  return Bytes;
}

void WorkGroup::setFromBytes(Values &V, Scalar Type, ArrayRef<uint8_t> Bytes,
                             int Item) const {
  for (size_t Lane = 0; Lane < V.size() / Items; ++Lane)
    V[Lane * Items + Item] = readWord(Type, Bytes.data(), Lane);
}

Word WorkGroup::addressIn(const Buffer *B, Word Offset, int Item) {
  auto It = Pointers.find(B);
  return It == Pointers.end()
             ? Memory.addressOf(B, Offset)
             : It->second[Item] + Offset * byteSize(B->Element);
}

WorkGroup::Values WorkGroup::read(Expr E) {
  const Values &Offset = value(E.operand(0)), &When = value(E.operand(1)),
               &Otherwise = value(E.operand(2));
  Values Out(size_t(E.lanes()) * Items);
  forEachActive([&](int Item) {
    auto Bytes = bytesOf(Otherwise, E.type(), E.lanes(), Item);
    Word Address = addressIn(E.buffer(), Offset[Item], Item);
    if (When[Item] && isAligned(E) && Address % Word(Bytes.size()) != 0)
      throw Violation{"a misaligned read of " + E.buffer()->Name};
    if (When[Item])
      Memory.read(Address, Item, Bytes);
    setFromBytes(Out, E.type(), Bytes, Item);
  });
  return Out;
}

WorkGroup::Values WorkGroup::compute(Expr E) {
  if (E.is(Op::Read))
    return read(E);
  if (E.is(Op::Call))
    return callBuiltin(E);
  Values Out(size_t(E.lanes()) * Items, E.word());
  SmallVector<const Values *, 4> In;
  for (Expr Operand : E.operands())
    In.push_back(&value(Operand));
  auto LaneOf = [&](size_t Operand, size_t Lane) {
    return &(*In[Operand])[E.operand(Operand).lanes() > 1 ? Lane * Items : 0];
  };
  if (E.is(Op::Address)) {
    forEachActive([&](int Item) {
      Out[Item] = addressIn(E.buffer(), (*In[0])[Item], Item);
    });
  } else if (E.is(Op::Bitcast)) {
    Expr X = E.operand(0);
    for (int Item = 0; Item < Items; ++Item)
      setFromBytes(Out, E.type(), bytesOf(*In[0], X.type(), X.lanes(), Item),
                   Item);
  } else if (E.is(Op::Lane)) {
    std::copy_n(LaneOf(0, E.word()), Items, Out.begin());
  } else if (!E.is(Op::Const)) {
    for (size_t Lane = 0; Lane < E.lanes(); ++Lane) {
      SmallVector<const Word *, 4> Operands;
      for (size_t Operand = 0; Operand < In.size(); ++Operand)
        Operands.push_back(LaneOf(Operand, Lane));
      if (E.is(Op::Vector))
        std::copy_n(Operands[Lane], Items, &Out[Lane * Items]);
      else
        evaluate(*E.node(), Operands, &Out[Lane * Items], Items);
    }
  }
  return Out;
}

const WorkGroup::Values &WorkGroup::value(Expr E) {
  if (E.is(Op::Var))
    return Variables.at(E.node());
  if (auto It = Bound.find(E.node()); It != Bound.end())
    return It->second;
  if (auto It = Computed.find(E.node()); It != Computed.end())
    return It->second;
  Values New = compute(E);
  return Computed[E.node()] = std::move(New);
}

void WorkGroup::assign(Expr Var, const Values &New) {
  Values &Old = Variables[Var.node()];
  Old.resize(size_t(Var.lanes()) * Items);
  forEachActive([&](int Item) {
    for (unsigned Lane = 0; Lane < Var.lanes(); ++Lane)
      Old[Lane * Items + Item] = at(New, Lane, Item);
  });
}

void WorkGroup::runMasked(const StmtList &Body, function_ref<bool(int)> Takes) {
  Mask Outer = Active;
  forEachActive([&](int Item) { Active[Item] = Takes(Item); });
  if (llvm::is_contained(Active, true))
    run(Body);
  Active = std::move(Outer);
}

void WorkGroup::runLoop(const Stmt &S) {
  Values Counter = value(S.Args[0]), End = value(S.Args[1]);
  for (bool Goes = true; Goes;) {
    Goes = false;
    assign(S.Var, Counter);
    runMasked(S.Body, [&](int Item) {
      Goes |= Counter[Item] < End[Item];
      return Counter[Item] < End[Item];
    });
    for (Word &Position : Counter)
      Position += S.Args[2].word();
  }
}

void WorkGroup::runIf(const Stmt &S) {
  Values Holds = value(S.Args[0]);
  runMasked(S.Body, [&](int Item) { return Holds[Item]; });
  runMasked(S.Else, [&](int Item) { return !Holds[Item]; });
}

void WorkGroup::runWhile(const Stmt &S) {
  Mask Outer = Active;
  while (llvm::is_contained(Active, true)) {
    Computed.clear();
    Values Holds = value(S.Args[0]);
    forEachActive([&](int Item) { Active[Item] = Holds[Item]; });
    if (llvm::is_contained(Active, true))
      run(S.Body);
  }
  Active = std::move(Outer);
}

void WorkGroup::runSwitch(const Stmt &S) {
  Values Selector = value(S.Args[0]);
  for (const Stmt &Case : S.Body)
    runMasked(Case.Body,
              [&](int Item) { return Selector[Item] == Case.Args[0].word(); });
}

void WorkGroup::write(const Stmt &S) {
  const Values &Offset = value(S.Args[0]), &Stored = value(S.Args[1]);
  forEachActive([&](int Item) {
    Memory.write(addressIn(S.Memory, Offset[Item], Item), Item,
                 bytesOf(Stored, S.Args[1].type(), S.Lanes, Item));
  });
}

void WorkGroup::copy(const Stmt &S) {
  forEachActive([&](int Item) {
    auto Bytes = bytesOf(value(S.Args[3]), Scalar::I32,
                         S.Lanes * byteSize(S.Memory->Element) / 4, Item);
    if (value(S.Args[2])[Item]) {
      Word From = value(S.Args[1])[Item];
      if (From % Word(Bytes.size()) != 0)
        throw Violation{"a misaligned copy to " + S.Memory->Name};
      Memory.read(From, Item, Bytes);
    }
    Memory.startCopy(addressIn(S.Memory, value(S.Args[0])[Item], Item), Item,
                     Bytes);
  });
}

void WorkGroup::runBulk(const Stmt &S) {
  requireWhole(Items, "a bulk copy");
  constexpr int Item = 0;
  auto Arg = [&](size_t I) { return value(S.Args[I])[Item]; };
  if (S.Form == Stmt::InitSignal)
    return Memory.initSignal(Arg(0), int(Arg(1)));
  if (S.Form == Stmt::AwaitSignal)
    return Memory.awaitSignal(Arg(0), int(Arg(1)));
  constexpr Word Alignment = 16;
  if (Arg(1) % Alignment != 0 || Arg(2) <= 0)
    throw Violation{"a misaligned or empty copy to " + S.Memory->Name};
  std::vector<uint8_t> Bytes(Arg(2));
  Memory.read(Arg(1), Item, Bytes);
  Memory.startBulkCopy(addressIn(S.Memory, Arg(0), Item), Item, Bytes, Arg(3));
}

void WorkGroup::run(const Stmt &S) {
  Computed.clear();
  switch (S.Form) {
  case Stmt::Let:
  case Stmt::Declare:
  case Stmt::Assign:
    return assign(S.Var, value(S.Args[0]));
  case Stmt::Bind:
    Bound[S.Args[0].node()] = compute(S.Args[0]);
    return BindOrder.push_back(S.Args[0]);
  case Stmt::Write:
    return write(S);
  case Stmt::Pointer:
    Pointers[S.Memory] = value(select(S.Args[0], S.Args[1], S.Args[2]));
    return;
  case Stmt::For:
    return runLoop(S);
  case Stmt::If:
    return runIf(S);
  case Stmt::While:
    return runWhile(S);
  case Stmt::Switch:
    return runSwitch(S);
  case Stmt::Barrier:
    requireWhole(S.Args.empty() ? Items : int(S.Args[1].word()), "a barrier");
    return forEachActive([&](int Item) { Memory.passBarrier(Item); });
  case Stmt::CopyAsync:
    return copy(S);
  case Stmt::CommitCopies:
    return forEachActive([&](int Item) { Memory.commitCopies(Item); });
  case Stmt::AwaitCopies:
    return forEachActive(
        [&](int Item) { Memory.awaitCopies(Item, S.Args[0].word()); });
  case Stmt::InitSignal:
  case Stmt::CopyBulk:
  case Stmt::AwaitSignal:
    return runBulk(S);
  case Stmt::Multiply:
    return multiply(S);
  case Stmt::MatrixBatch:
    Batches.emplace_back();
    return run(S.Body);
  case Stmt::AwaitMatrix:
    return awaitMatrix(S.Args[0].word());
  case Stmt::Array:
  case Stmt::Case:
  case Stmt::Call:
  case Stmt::Return:
    throw Violation{"a kernel has no private arrays, calls or returns"};
  case Stmt::PublishTiles:
  case Stmt::Comment:
    return;
  }
}

void WorkGroup::run(const StmtList &Body) {
  size_t Outer = BindOrder.size();
  for (const Stmt &S : Body)
    run(S);
  for (; BindOrder.size() > Outer; BindOrder.pop_back())
    Bound.erase(BindOrder.back().node());
}

} // namespace nnc::simulator
