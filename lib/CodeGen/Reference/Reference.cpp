//===- Reference.cpp - Writes reference.cpp -------------------------------===//

#include "../Printer.h"
#include "../Regions.h"
#include "compiler/Schedule/ScalarLoops.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc {
namespace {

constexpr llvm::StringLiteral CxxPrelude =
#include "prelude.h.txt.inc"
    ;

constexpr llvm::StringLiteral EntryParameters =
    "const unsigned char *weights, unsigned char *arena,\n"
    "    unsigned char *state, const void *const *inputs, void *const "
    "*outputs,\n"
    "    long long max_iterations";

class CppPrinter final : public Printer {
public:
  CppPrinter() : Printer("") {}

  std::string typeName(Scalar Type, unsigned = 1) const override {
    static constexpr const char *Names[] = {
        "bool",     "int8_t",  "uint8_t",  "int16_t",  "uint16_t", "int32_t",
        "uint32_t", "int64_t", "uint16_t", "uint16_t", "float",    "int64_t"};
    return Names[size_t(Type)];
  }

private:
  std::string helperPrefix() const override { return "NNC_INLINE"; }
  std::string pointerName(const Buffer *B) const override {
    return format("const {} *", elementName(B));
  }
  std::string unrollPragma(unsigned Count) const override {
    return format("#pragma GCC unroll {}", Count);
  }

  Code convert(Expr Cast) override {
    Scalar To = Cast.type(), From = Cast.operand(0).type();
    Code X = value(Cast.operand(0));
    if (To == Scalar::F16 || From == Scalar::F16)
      return {format("{}_half({})", To == Scalar::F16 ? "to" : "from", X.Text)};
    if (!isFloat(From))
      return {format("({}){}", typeName(To), X.atom())};
    Range Limits = rangeOf(To);
    return {format(
        "truncate<{}>({}, {})", typeName(To), X.Text,
        arguments({constantOf(To, Limits.Min), constantOf(To, Limits.Max)},
                  1))};
  }

  Code reinterpret(Expr Bitcast) override {
    Expr X = Bitcast.operand(0);
    // A comma between template arguments would split a macro's argument.
    return {format("bit_cast<{}>({}({}))", typeName(Bitcast.type()),
                   typeName(X.type()), value(X).Text)};
  }

  Code function(Expr E) override {
    if (E.is(Op::MulAdd))
      return {format("{} * {} + {}", value(E.operand(0)).atom(),
                     value(E.operand(1)).atom(), value(E.operand(2)).atom()),
              false};
    std::string Args = arguments(E.operands(), 1);
    if (E.is(Op::Clz))
      return {format("clz({})", Args)};
    if (!isFloat(E.type()))
      return {format("{}<{}>({})", nameOf(E.op()), typeName(E.type()), Args)};
    return {format("__builtin_{}f({})", E.is(Op::Mod) ? "fmod" : nameOf(E.op()),
                   Args)};
  }
};

class ReferenceWriter {
public:
  ReferenceWriter(const Program &P, PlaceConstant Place)
      : P(P), Place(Place), State(layOutState(P)) {}

  ReferenceProgram run() {
    ReferenceProgram Result;
    std::string Entries, Dispatch;
    for (size_t I = 0; I < P.Entries.size(); ++I) {
      const Entry &E = P.Entries[I];
      MemoryPlanner Planner(isTemporary);
      Planner.follow(E.Body);
      MemoryPlan Arena = Planner.finish(RegionAlignment);
      Result.ArenaBytes = std::max(Result.ArenaBytes, Arena.Bytes);
      Entries += format("// The entry {}.\nstatic int entry{}({}) {{\n"
                        "  int32_t fault = 0;\n{}  return fault;\n}}\n\n",
                        quoteName(E.Name), I, StringRef(EntryParameters),
                        writeEntry(E.Body, {E, Arena, State, Place}));
      Dispatch += format("entry{}, ", I);
    }
    Result.Source = format(
        "{}{}{}{}extern \"C\" int NNC_REFERENCE_RUN(int entry, {}) {{\n"
        "  decltype(&entry0) const entries[] = {{{}}};\n"
        "  return entries[entry](weights, arena, state, inputs, outputs, "
        "max_iterations);\n}}\n",
        StringRef(CxxPrelude), Text.helpers(), Functions, Entries,
        StringRef(EntryParameters), StringRef(Dispatch).drop_back(2));
    return Result;
  }

private:
  static std::string spell(Location At) {
    switch (At.Region.Form) {
    case Argument::Input:
      return format("inputs[{}]", At.Region.Value);
    case Argument::Output:
      return format("outputs[{}]", At.Region.Value);
    case Argument::Fault:
      return "&fault";
    default:
      return format("({} + {})",
                    At.Region.Form == Argument::Weights ? "weights"
                    : At.Region.Form == Argument::Arena ? "arena"
                                                        : "state",
                    At.Offset);
    }
  }

  /// \p B's address in an entry.
  std::string pointerTo(const Buffer *B, const Regions &Where) const {
    bool IsConst = B->Kind == Storage::Input || B->Kind == Storage::Constant;
    return format("({}{} *){}", IsConst ? "const " : "", Text.elementName(B),
                  spell(Where.locate(B)));
  }

  /// Defines the stage's function unless an equal one exists, and calls it.
  void callStage(const Stage &S, KernelBuilder &Caller) {
    StmtList Body = buildScalarLoops(S);
    auto Messages = parameterizeFaults(Body);
    Text.beginFunction();
    SmallVector<std::string> Parameters;
    Index Args;
    for (auto [B, IsWritten] : buffersOf(Body)) {
      std::string Type = (IsWritten ? "" : "const ") + Text.elementName(B);
      Parameters.push_back(
          format("\n    {} *__restrict {}", Type, Text.name(B)));
      Args.push_back(addressOf(B, 0));
    }
    for (Expr Counter : S.freeVariables()) {
      Parameters.push_back("\n    int " + Text.name(Counter));
      Args.push_back(Counter);
    }
    for (auto [Var, Number] : Messages) {
      Parameters.push_back("\n    int " + Text.name(Var));
      Args.push_back(int64_t(Number));
    }
    bindValues(Body);
    std::string Definition = format(
        "({}) {{\n{}}}\n\n", llvm::join(Parameters, ","), Text.print(Body));
    std::string &Name = FunctionNames[Definition];
    if (Name.empty()) {
      Name = format("{}_{}", functionStem(P, Step::compute(S)),
                    FunctionNames.size() - 1);
      Functions += describeOrigins(P, S.Origins) + "NNC_STAGE static void " +
                   Name + Definition;
    }
    Caller.callFunction(Name, Args);
  }

  /// A loop that fails the run once it has taken MaxIterations.
  void buildWhile(const Step &S, KernelBuilder &B) {
    constexpr int TooManyIterations = -1;
    Expr Count = B.declare("count", constantOf(Scalar::I64, 0), 1);
    B.loopWhile(ne(read(S.Condition, 0), 0), [&] {
      B.when(eq(Count, MaxIterations),
             [&] { B.emit(Stmt::Return, Expr(TooManyIterations)); });
      B.assign(Count, Count + 1);
      buildSteps(S.Body, B);
    });
  }

  void buildSteps(const Block &Steps, KernelBuilder &B) {
    for (const Step &S : Steps) {
      auto Body = [&] { buildSteps(S.Body, B); };
      if (S.Form == Step::Compute)
        callStage(S.Work, B);
      else if (S.Form == Step::Repeat)
        B.loop(S.Counter, Body);
      else if (S.Form == Step::While)
        buildWhile(S, B);
      else
        B.when(ne(read(S.Condition, 0), 0), Body,
               [&] { buildSteps(S.Else, B); });
    }
  }

  std::string writeEntry(const Block &Steps, const Regions &Where) {
    KernelBuilder B;
    buildSteps(Steps, B);
    StmtList Body = B.take();
    llvm::cantFail(verify(Body, MaxIterations));
    Text.beginFunction();
    Text.setName(MaxIterations, "max_iterations");
    for (BufferAccess Use : buffersOf(Body))
      Text.setName(Use.Memory, pointerTo(Use.Memory, Where));
    return Text.print(Body);
  }

  const Program &P;
  PlaceConstant Place;
  MemoryPlan State;
  CppPrinter Text;
  Expr MaxIterations = makeVariable("limit", Scalar::I64);
  std::string Functions;
  llvm::StringMap<std::string> FunctionNames;
};

} // namespace

ReferenceProgram generateReference(const Program &P, PlaceConstant Place) {
  return ReferenceWriter(P, Place).run();
}

} // namespace nnc
