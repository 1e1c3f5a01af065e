//===- Bundle.cpp - A bundle's folder and manifest ------------------------===//

#include "Bundle.h"
#include "Progress.h"
#include "Text.h"

#include "Runtime/Bundle.h"
#include "Runtime/Failure.h"
#include "Runtime/Shapes.h"
#include "compiler/Bundle/BundleWriter.h"

#include "llvm/Support/Path.h"

#include <set>

namespace nnc::tool {
namespace {

using Steps = std::vector<std::unique_ptr<manifest::StepT>>;
using Launches = std::vector<const manifest::LaunchT *>;

void collectLaunches(const Steps &Plan, Launches &Found) {
  for (const auto &S : Plan) {
    if (const auto *Launch = S->action.AsLaunch()) {
      Found.push_back(Launch);
    } else if (const auto *Repeat = S->action.AsRepeat()) {
      collectLaunches(Repeat->body, Found);
    } else if (const auto *While = S->action.AsWhile()) {
      collectLaunches(While->body, Found);
    } else if (const auto *If = S->action.AsIf()) {
      collectLaunches(If->then_body, Found);
      collectLaunches(If->else_body, Found);
    }
  }
}

std::vector<Parameter>
parametersOf(ArrayRef<std::unique_ptr<manifest::TensorT>> Stored) {
  std::vector<Parameter> Parameters;
  for (const auto &T : Stored) {
    Parameters.push_back(
        {T->name,
         {Scalar(T->type),
          Shape(T->shape.begin(), T->shape.end()),
          {T->scales, T->zero_points, unsigned(T->quantized_axis)}},
         T->signature_name,
         {T->mean, T->deviation, T->labels, T->sample_rate, T->audio_channels,
          T->lowest, T->highest, OutputRole(T->role), T->class_count},
         T->producer});
    for (unsigned Axis = 0; Axis < T->least_shape.size(); ++Axis)
      if (T->least_shape[Axis] != T->shape[Axis])
        Parameters.back().Type.Open.push_back({Axis, T->least_shape[Axis]});
  }
  return Parameters;
}

void addPorts(ArrayRef<Parameter> Ports, KernelGraph &G) {
  for (const Parameter &P : Ports)
    G.Nodes.push_back({{P.Name, describeShape(P.Type)}, false});
}

/// Copies a bundle, and fails unless its kernels, and they alone, were changed.
Error copyEdited(StringRef From, StringRef To) {
  NNC_LET(File, readFile(joinPath(From, bundle::ManifestFile)));
  const manifest::Manifest *Stored =
      bundle::parseManifest(File.bytes().data(), File.bytes().size());
  NNC_REQUIRE(Stored, "the manifest is damaged");
  std::unique_ptr<manifest::ManifestT> M(Stored->UnPack());
  NNC_LET(Writer, BundleWriter::create(To));
  bool Edited = false;
  for (const auto &Listed : M->files) {
    StringRef Name = llvm::sys::path::filename(Listed->name);
    NNC_LET(Contents, readFile(joinPath(From, Name)));
    if (bundle::checksum(Contents.bytes().data(), Contents.bytes().size()) !=
        Listed->checksum) {
      NNC_REQUIRE(llvm::sys::path::extension(Name) == ".cl",
                  "a file is damaged");
      Edited = true;
    }
    NNC_TRY(writeFile(joinPath(Writer->folder(), Name),
                      [&](llvm::raw_ostream &OS) { OS << textOf(Contents); }));
  }
  NNC_REQUIRE(Edited && M->format_version <= bundle::FormatVersion,
              "the manifest is at fault");
  return Writer->commit(*M);
}

} // namespace

Expected<Bundle> Bundle::open(StringRef Path) {
  Bundle B;
  B.Path = Path.str();
  rt::Failure Problem = rt::attempt(
      [&] { B.Manifest.reset(rt::Bundle(B.Path).manifest().UnPack()); });
  NNC_REQUIRE(Problem.Status == NNC_OK, "{}", Problem.Message);
  for (const auto &E : B.Manifest->entries)
    B.Entries.push_back(
        {E->name, parametersOf(E->inputs), parametersOf(E->outputs)});
  return B;
}

Expected<Bundle> Bundle::openEdited(StringRef Path) {
  Expected<Bundle> Original = open(Path);
  if (Original)
    return Original;
  Expected<Bundle> Copy =
      temporary([&](StringRef To) { return copyEdited(Path, To); });
  if (!Copy) {
    // The runtime says best what is wrong.
    llvm::consumeError(Copy.takeError());
    return Original;
  }
  llvm::consumeError(Original.takeError());
  note(format("{}: the kernels were edited after compiling", Path));
  return Copy;
}

Expected<Bundle> Bundle::temporary(function_ref<Error(StringRef)> Write) {
  NNC_LET(Folder, ScratchFolder::createTemporary());
  std::string Path = joinPath(Folder->path(), "bundle");
  NNC_TRY(Write(Path));
  NNC_LET(B, open(Path));
  B.Owned = std::move(Folder);
  return std::move(B);
}

Expected<Bundle> Bundle::compile(Graph G, const CompileOptions &Options) {
  Progress Shown("compiling");
  NNC_LET(P, buildPrograms(std::move(G), Options));
  return temporary([&](StringRef Path) {
    return writeBundle(P.Main, Path, Options, P.ForVectors).takeError();
  });
}

std::vector<Shape> Bundle::greatestShapes(size_t Entry) const {
  constexpr int64_t Steps = 1024;
  flatbuffers::FlatBufferBuilder Packed;
  Packed.Finish(manifest::Entry::Pack(Packed, Manifest->entries[Entry].get()));
  rt::EntryShapes Checker(
      *flatbuffers::GetRoot<manifest::Entry>(Packed.GetBufferPointer()));
  std::vector<Shape> Shapes;
  auto Fits = [&](function_ref<int64_t(Range)> Choose) {
    Shapes.clear();
    for (const Parameter &Input : Entries[Entry].Inputs) {
      Shapes.emplace_back();
      for (Range R : Input.Type.extents())
        Shapes.back().push_back(std::clamp(Choose(R), R.Min, R.Max));
    }
    return rt::attempt([&] {
             for (size_t I = 0; I < Shapes.size(); ++I)
               Checker.setInput(I, Shapes[I].data(), Shapes[I].size());
             Checker.resolve();
           }).Status == NNC_OK;
  };
  // A common limit finds extents that must be equal, or multiples of a number.
  std::set<int64_t, std::greater<>> Limits;
  for (const Parameter &Input : Entries[Entry].Inputs)
    for (const OpenAxis &Open : Input.Type.Open)
      for (int64_t Step = 0; Step < Steps; ++Step)
        Limits.insert(std::max(Input.Type.Dims[Open.Axis] - Step, Open.Least));
  for (int64_t Limit : Limits)
    if (Fits([&](Range) { return Limit; }))
      return Shapes;
  // A common share of the ranges finds those that are in proportion.
  for (int64_t Step = Steps; Step >= 0; --Step)
    if (Fits([&](Range R) { return R.Min + (R.Max - R.Min) * Step / Steps; }))
      return Shapes;
  Fits([](Range R) { return R.Max; });
  return Shapes;
}

Origin Bundle::operatorAt(size_t Position) const {
  const manifest::OperatorT &Stored = *Manifest->operators[Position];
  return {Stored.kind, Stored.name, Stored.index};
}

std::vector<std::string> Bundle::shortNames(const manifest::LaunchT &L,
                                            const Signature &Entry) const {
  std::vector<std::string> Names;
  for (uint32_t Position : L.operators)
    Names.push_back(shortName(operatorAt(Position)));
  for (const std::string &Name : copiedTensors(L, Entry))
    Names.push_back("copy of " + quoteName(Name));
  return Names;
}

std::string Bundle::kindOf(const manifest::LaunchT &L) const {
  if (L.operators.empty())
    return "copy";
  // A kernel's name is that kind as an identifier, and a number.
  StringRef Stem = StringRef(L.kernel).rsplit('_').first;
  auto IsSpelled = [](char InStem, char InKind) {
    return InStem == (llvm::isAlnum(InKind) ? llvm::toLower(InKind) : '_');
  };
  for (uint32_t Position : L.operators) {
    const std::string &Kind = Manifest->operators[Position]->kind;
    if (std::equal(Stem.begin(), Stem.end(), Kind.begin(), Kind.end(),
                   IsSpelled))
      return Kind;
  }
  return Manifest->operators[L.operators.front()]->kind;
}

std::vector<std::string> copiedTensors(const manifest::LaunchT &L,
                                       const Signature &Entry) {
  std::vector<std::string> Names;
  if (L.operators.empty())
    for (const manifest::Argument &A : L.arguments)
      if (A.kind() == manifest::ArgumentKind::Output &&
          A.value() < Entry.Outputs.size())
        Names.push_back(Entry.Outputs[A.value()].Name);
  return Names;
}

Expected<const manifest::VariantT *>
Bundle::findVariant(StringRef Target) const {
  for (const auto &V : Manifest->variants)
    if (Target.empty() || V->target == Target)
      return V.get();
  return fail("the bundle has no kernels for the target {}", quoteName(Target));
}

Launches launchesOf(const manifest::PlanT &Plan) {
  Launches Found;
  collectLaunches(Plan.steps, Found);
  return Found;
}

Launches kernelsOf(const manifest::PlanT &Plan) {
  Launches Found;
  for (const manifest::LaunchT *L : launchesOf(Plan)) {
    if (L->legs.empty())
      Found.push_back(L);
    for (const auto &Phase : L->legs)
      Found.push_back(Phase.get());
  }
  return Found;
}

KernelGraph kernelGraph(const Bundle &B, const manifest::VariantT &Variant,
                        size_t Entry) {
  const Signature &S = B.entries()[Entry];
  const manifest::PlanT &Plan = *Variant.plans[Entry];
  Launches All = kernelsOf(Plan);
  size_t FirstLaunch = S.Inputs.size(), FirstOutput = FirstLaunch + All.size();

  KernelGraph G;
  addPorts(S.Inputs, G);
  for (const manifest::LaunchT *L : All) {
    size_t Self = G.Nodes.size();
    G.Nodes.push_back({{L->kernel}, true});
    llvm::append_range(G.Nodes.back().Lines, B.shortNames(*L, S));
    for (const manifest::Argument &A : L->arguments) {
      if (A.kind() == manifest::ArgumentKind::Input)
        G.Edges.push_back({A.value(), Self, S.Inputs[A.value()].bytes()});
      if (A.kind() == manifest::ArgumentKind::Output &&
          A.value() < S.Outputs.size())
        G.Edges.push_back(
            {Self, FirstOutput + A.value(), S.Outputs[A.value()].bytes()});
    }
  }
  addPorts(S.Outputs, G);
  for (const auto &Tensor : Plan.allocations)
    for (uint32_t Writer : Tensor->writers)
      for (uint32_t Reader : Tensor->launches)
        if (Writer < Reader && Reader < All.size() &&
            !llvm::is_contained(Tensor->writers, Reader))
          G.Edges.push_back(
              {FirstLaunch + Writer, FirstLaunch + Reader, Tensor->size});
  return G;
}

} // namespace nnc::tool
