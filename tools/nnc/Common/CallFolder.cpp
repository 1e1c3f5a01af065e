//===- CallFolder.cpp - A series of calls as .npy files -------------------===//

#include "CallFolder.h"
#include "Files.h"
#include "Npy.h"

#include "llvm/Support/FileSystem.h"

namespace nnc::tool {
namespace {

std::string stepFolder(StringRef Folder, size_t Step) {
  return Step == 0 ? Folder.str() : joinPath(Folder, format("step{}", Step));
}

std::string tensorFile(StringRef Folder, StringRef Stem, size_t Position) {
  return joinPath(Folder, format("{}{}.npy", Stem, Position));
}

/// The largest N of any stepN in \p Folder, so that a gap is noticed.
Expected<size_t> lastStep(StringRef Folder) {
  NNC_LET(Names, withContext(listFolder(Folder), Folder));
  size_t Last = 0;
  for (StringRef Name : Names)
    if (size_t Step = 0;
        Name.consume_front("step") && !Name.getAsInteger(10, Step))
      Last = std::max(Last, Step);
  return Last;
}

Expected<Tensors> readCall(StringRef Folder, StringRef Stem,
                           ArrayRef<Parameter> Parameters) {
  Tensors Values;
  for (const Parameter &P : Parameters) {
    std::string Path = tensorFile(Folder, Stem, Values.size());
    NNC_LET(File, withContext(readFile(Path), Path));
    NNC_LET(Value, withContext(parseNpy(File, P.Type),
                               format("{}, for {}", Path, quoteName(P.Name))));
    Values.push_back(std::move(Value));
  }
  std::string Extra = tensorFile(Folder, Stem, Values.size());
  NNC_REQUIRE(!llvm::sys::fs::exists(Extra),
              "{}: one file too many: the model has {} {}put(s)", Extra,
              Values.size(), Stem);
  return Values;
}

} // namespace

Expected<std::vector<Tensors>> readCalls(StringRef Folder, StringRef Stem,
                                         ArrayRef<Parameter> Parameters) {
  std::vector<Tensors> Calls;
  NNC_LET(Last, lastStep(Folder));
  for (size_t Step = 0; Step <= Last; ++Step) {
    std::string Path = stepFolder(Folder, Step);
    NNC_REQUIRE(isFolder(Path), "{}: no such folder", Path);
    NNC_LET(Values, readCall(Path, Stem, Parameters));
    Calls.push_back(std::move(Values));
  }
  return Calls;
}

Error writeOutputs(StringRef Folder, ArrayRef<Tensors> Calls) {
  for (size_t Step = 0; Step < Calls.size(); ++Step) {
    std::string Inner = stepFolder(Folder, Step);
    NNC_TRY(withContext(makeFolder(Inner), Inner));
    for (size_t I = 0; I < Calls[Step].size(); ++I) {
      std::string Path = tensorFile(Inner, "out", I);
      auto Write = [&](llvm::raw_ostream &OS) { writeNpy(Calls[Step][I], OS); };
      NNC_TRY(withContext(writeFile(Path, Write), Path));
    }
  }
  return Error::success();
}

Error evaluateFolder(const Program &P, StringRef EntryName,
                     StringRef InputFolder, StringRef OutputFolder) {
  std::unique_ptr<Runner> Model = makeInterpreter(P);
  NNC_LET(Entry, findEntry(Model->entries(), EntryName));
  NNC_LET(Calls, readCalls(InputFolder, "in", Model->entries()[Entry].Inputs));
  NNC_LET(Results, Model->callAll(Entry, Calls));
  return writeOutputs(OutputFolder, Results);
}

} // namespace nnc::tool
