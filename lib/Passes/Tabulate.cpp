//===- Tabulate.cpp - Functions computed at compile time ------------------===//

#include "compiler/Passes/Tabulate.h"

#include "compiler/IR/Interpreter.h"

namespace nnc {

const Buffer *makeTable(Range Keys, function_ref<Expr(Expr)> Function) {
  auto [Least, Greatest] = Keys;
  assert(Greatest - Least <= 1 << 16 && "the key has too many values");
  Shape Dims{Greatest - Least + 1};
  Stage Fill;
  Fill.Axes = makeAxes("key", Dims);
  Expr Entry = Function(Fill.Axes[0] + Least);
  const Buffer *Entries =
      Buffer::create({"entries", Storage::Temporary, Entry.type(), Dims});
  Fill.Stores.push_back({Entries, Fill.Axes, Entry});
  Interpreter Machine;
  Machine.run(Fill);
  return Buffer::create(
      {"table", Storage::Constant, Entry.type(), Dims, Machine.take(Entries)});
}

Expr tabulate(Expr Key, function_ref<Expr(Expr)> Function) {
  const Buffer *Table = makeTable(Key.range(), [&](Expr Value) {
    return Function(cast(Key.type(), Value));
  });
  return load(Table, Key - Key.range().Min);
}

} // namespace nnc
