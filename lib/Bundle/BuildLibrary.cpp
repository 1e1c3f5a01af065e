//===- BuildLibrary.cpp - Runs the C++ compiler on a bundle's fallback ----===//

#include "compiler/Bundle/BundleWriter.h"

#include "compiler/Bundle/Format.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"

#include <unistd.h>

namespace nnc {
namespace {

/// The words of \p Command, the first as a path; none if there is no such
/// program.
std::vector<std::string> findCommand(StringRef Command) {
  llvm::BumpPtrAllocator Memory;
  llvm::StringSaver Saver(Memory);
  SmallVector<const char *, 4> Words;
  llvm::cl::TokenizeGNUCommandLine(Command, Saver, Words);
  if (Words.empty())
    Words.push_back("c++");
  auto Program = llvm::sys::findProgramByName(Words[0]);
  if (!Program || !llvm::sys::fs::can_execute(*Program))
    return {};
  Words[0] = Program->c_str();
  return {Words.begin(), Words.end()};
}

/// A failure quotes the compiler's output. Its temporary files go to \p Folder,
/// so that a kill leaves none elsewhere.
Error runCompiler(ArrayRef<StringRef> Command, const std::string &Folder) {
  std::string Temporaries = "TMPDIR=" + Folder, Log = joinPath(Folder, "log");
  std::vector<StringRef> Variables = {Temporaries};
  for (char **Variable = environ; *Variable; ++Variable)
    if (StringRef(*Variable).split('=').first != "TMPDIR")
      Variables.emplace_back(*Variable);
  std::string Problem;
  int Status = llvm::sys::ExecuteAndWait(
      Command[0], Command, ArrayRef<StringRef>(Variables),
      {StringRef(), StringRef(Log), StringRef(Log)}, 0, 0, &Problem);
  if (auto Output = llvm::MemoryBuffer::getFile(Log))
    Problem += (*Output)->getBuffer().take_front(2000).rtrim().str();
  NNC_REQUIRE(Status == 0, "{} failed on the C++ fallback:\n{}",
              quoteName(Command[0]), Problem);
  return Error::success();
}

} // namespace

Expected<std::string> BundleWriter::buildLibrary(StringRef Source,
                                                 StringRef Compiler) {
  if (const char *Variable = std::getenv("CXX"); Variable && Compiler.empty())
    Compiler = Variable;
  std::vector<std::string> Words = findCommand(Compiler);
  if (Words.empty())
    return "";

  auto Workshop = ScratchFolder::create(folder(), /*Mode=*/0700);
  NNC_TRY(failed("compile", Source, Workshop.takeError()));
  std::string Input = pathOf(Source);
  std::string Output = joinPath((*Workshop)->path(), "library.so");
  SmallVector<StringRef, 16> Command(Words.begin(), Words.end());
  Command.append({"-std=c++17", "-O2", "-ftree-vectorize", "-ffp-contract=off",
                  "-fno-trapping-math", "-fPIC", "-shared", Input, "-o",
                  Output});
  NNC_TRY(runCompiler(Command, (*Workshop)->path()));

  // dlopen knows a library by its path. Were the name fixed, a process that has
  // a bundle open would get the old code again after the bundle is replaced.
  auto Library = mapFile(Output);
  NNC_TRY(failed("compile", Source, Library.takeError()));
  StringRef Code = (*Library)->getBuffer();
  std::string Name = format("{}-{:016x}.so", llvm::sys::path::stem(Source),
                            bundle::checksum(Code.data(), Code.size()));
  NNC_TRY(failed("write", Name,
                 systemError(llvm::sys::fs::rename(Output, pathOf(Name)))));
  return Name;
}

} // namespace nnc
