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
      return value(E.operand(0) * E.operand(1) + E.operand(2));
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
                        writeSteps(E.Body, {E, Arena, State, Place}, 2));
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

  /// Defines the stage's function unless an equal one exists, and calls it.
  std::string writeStage(const Stage &S, const Regions &Where) {
    StmtList Body = buildScalarLoops(S);
    auto Messages = parameterizeFaults(Body);
    Text.beginFunction(Body);
    SmallVector<std::string> Parameters, Args;
    for (auto [B, IsWritten] : buffersOf(Body)) {
      std::string Type = (IsWritten ? "" : "const ") + Text.elementName(B);
      Parameters.push_back(
          format("\n    {} *__restrict {}", Type, Text.name(B)));
      Args.push_back(format("({} *){}", Type, spell(Where.locate(B))));
    }
    for (Expr Counter : S.freeVariables()) {
      Parameters.push_back("\n    int " + Text.name(Counter));
      Args.push_back(
          format("step{}", llvm::find(Counters, Counter) - Counters.begin()));
    }
    for (auto [Var, Number] : Messages) {
      Parameters.push_back("\n    int " + Text.name(Var));
      Args.push_back(std::to_string(Number));
    }
    std::string Definition = format(
        "({}) {{\n{}}}\n\n", llvm::join(Parameters, ","), Text.print(Body));
    std::string &Name = FunctionNames[Definition];
    if (Name.empty()) {
      Name = format("{}_{}", functionStem(P, Step::compute(S)),
                    FunctionNames.size() - 1);
      Functions += describeOrigins(P, S.Origins) + "NNC_STAGE static void " +
                   Name + Definition;
    }
    return format("{}({});", Name, llvm::join(Args, ", "));
  }

  std::string writeSteps(const Block &Steps, const Regions &Where,
                         size_t Indent) {
    std::string Out;
    auto Line = [&](const std::string &Code) {
      Out += std::string(Indent, ' ') + Code + "\n";
    };
    for (const Step &S : Steps) {
      if (S.Form == Step::Compute) {
        Line(writeStage(S.Work, Where));
        continue;
      }
      if (S.Form == Step::Repeat) {
        Line(format("for (int step{0} = 0; step{0} < {1}; ++step{0}) {{",
                    Counters.size(), S.Counter.extent()));
        Counters.push_back(S.Counter);
      } else if (S.Form == Step::While) {
        Line(format("for (long long count = 0; *{}; ++count) {{",
                    spell(Where.locate(S.Condition))));
        Line("  if (count == max_iterations)");
        Line("    return -1;");
      } else {
        Line(format("if (*{}) {{", spell(Where.locate(S.Condition))));
      }
      Out += writeSteps(S.Body, Where, Indent + 2);
      if (S.Form == Step::Repeat)
        Counters.pop_back();
      if (!S.Else.empty()) {
        Line("} else {");
        Out += writeSteps(S.Else, Where, Indent + 2);
      }
      Line("}");
    }
    return Out;
  }

  const Program &P;
  PlaceConstant Place;
  MemoryPlan State;
  CppPrinter Text;
  Index Counters;
  std::string Functions;
  llvm::StringMap<std::string> FunctionNames;
};

} // namespace

ReferenceProgram generateReference(const Program &P, PlaceConstant Place) {
  return ReferenceWriter(P, Place).run();
}

} // namespace nnc
