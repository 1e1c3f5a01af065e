//===- CallFolder.cpp - A series of calls as .npy files -------------------===//

#include "CallFolder.h"
#include "Files.h"
#include "InputRange.h"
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

/// The N of a name stepN, or else 0.
size_t stepNumber(StringRef Name) {
  size_t Step = 0;
  return Name.consume_front("step") && !Name.getAsInteger(10, Step) ? Step : 0;
}

/// The largest N of any stepN in \p Folder, so that a gap is noticed.
Expected<size_t> lastStep(StringRef Folder) {
  NNC_LET(Names, withContext(listFolder(Folder), Folder));
  size_t Last = 0;
  for (StringRef Name : Names)
    Last = std::max(Last, stepNumber(Name));
  return Last;
}

Expected<Tensors> readCall(StringRef Folder, StringRef Stem,
                           ArrayRef<Parameter> Parameters) {
  Tensors Values;
  for (const Parameter &P : Parameters) {
    std::string Path = tensorFile(Folder, Stem, Values.size());
    NNC_LET(File, withContext(readFile(Path), Path));
    NNC_LET(Value, withContext(parseArrayFor(File, P),
                               format("{}, for {}", Path, quoteName(P.Name))));
    Values.push_back(std::move(Value));
  }
  std::string Extra = tensorFile(Folder, Stem, Values.size());
  NNC_REQUIRE(!llvm::sys::fs::exists(Extra),
              "{}: one file too many: the model has {} {}put(s)", Extra,
              Values.size(), Stem);
  return Values;
}

/// Removes the outputs number \p First and above that an earlier run left.
Error removeOutputs(StringRef Folder, size_t First) {
  for (size_t I = First;; ++I) {
    std::string Path = tensorFile(Folder, "out", I);
    if (!llvm::sys::fs::is_regular_file(Path))
      return Error::success();
    NNC_LET(File, withContext(readFile(Path), Path));
    if (!isNpy(textOf(File)))
      return Error::success();
    NNC_TRY(cannot("remove", Path, systemError(llvm::sys::fs::remove(Path))));
  }
}

/// Removes the outputs of the steps from \p First on, and the folders that held
/// nothing else.
Error removeSteps(StringRef Folder, size_t First) {
  NNC_LET(Names, withContext(listFolder(Folder), Folder));
  for (const std::string &Name : Names) {
    std::string Path = joinPath(Folder, Name);
    if (stepNumber(Name) < First || !isFolder(Path) ||
        llvm::sys::fs::is_symlink_file(Path) ||
        !llvm::sys::fs::exists(tensorFile(Path, "out", 0)))
      continue;
    NNC_TRY(removeOutputs(Path, 0));
    // This fails unless the folder is empty.
    std::ignore = llvm::sys::fs::remove(Path);
  }
  return Error::success();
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

Error checkOutputFolder(StringRef Folder, size_t Steps, size_t Outputs) {
  for (size_t Step = 0; Step < Steps; ++Step) {
    std::string Inner = stepFolder(Folder, Step);
    NNC_REQUIRE(isFolder(Inner) || !llvm::sys::fs::exists(Inner),
                "{}: exists, and is not a folder", Inner);
    for (size_t I = 0; I < Outputs; ++I) {
      std::string Path = tensorFile(Inner, "out", I);
      NNC_TRY(withContext(checkOverwrite(Path, "a .npy file", isNpy), Path));
    }
  }
  return Error::success();
}

Error writeOutputs(StringRef Folder, ArrayRef<Tensors> Calls) {
  NNC_TRY(checkOutputFolder(Folder, Calls.size(), Calls.front().size()));
  for (size_t Step = 0; Step < Calls.size(); ++Step) {
    std::string Inner = stepFolder(Folder, Step);
    NNC_TRY(withContext(makeFolder(Inner), Inner));
    for (size_t I = 0; I < Calls[Step].size(); ++I) {
      std::string Path = tensorFile(Inner, "out", I);
      auto Write = [&](llvm::raw_ostream &OS) { writeNpy(Calls[Step][I], OS); };
      NNC_TRY(withContext(writeFile(Path, Write), Path));
    }
    NNC_TRY(removeOutputs(Inner, Calls[Step].size()));
  }
  return removeSteps(Folder, Calls.size());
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
