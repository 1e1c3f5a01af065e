//===- Compile.cpp - The driver's calls, each on a thread of its own ------===//

#include "BundleCache.h"

#include "compiler/IR/ExprScope.h"
#include "compiler/Support/Files.h"

namespace nnc {
namespace {

Expected<CompiledBundle> compileIsolated(const CompileRequest &Request,
                                         CompileOptions Options,
                                         StringRef Folder) {
  Options.Guard = runIsolated;
  CompiledBundle Result{Folder.str(), {}};
  NNC_TRY(runIsolated([&]() -> Error {
    NNC_LET(Report, Request.Bytes
                        ? compile(Request.Bytes, Folder, Options)
                        : compile(StringRef(Request.Path), Folder, Options));
    Result.Notes = shortcomingsOf(Report, Options);
    return Error::success();
  }));
  return Result;
}

/// The position in a message that starts as Origin::describe() does.
std::optional<int64_t> operatorNamedBy(StringRef Message) {
  int64_t Index = 0;
  if (Message.consume_front("operator ") &&
      !Message.consumeInteger(10, Index) && Message.consume_front(" ("))
    return Index;
  return std::nullopt;
}

} // namespace

Expected<CompiledBundle> compileToFolder(const CompileRequest &Request,
                                         StringRef Folder) {
  NNC_LET(Options, resolveFlags(Request.Flags, Request.DeviceSpec));
  return compileIsolated(Request, Options, Folder);
}

Expected<CompiledBundle> compileToCache(const CompileRequest &Request,
                                        const CacheOptions &Cache) {
  NNC_LET(Options, resolveFlags(Request.Flags, Request.DeviceSpec));
  std::string Key = cacheKeyOf(Request, Options);
  bool ReadsFiles = !Request.Bytes || Options.Measured;
  return findOrBuild(
      Cache, Key, [&](StringRef Folder) -> Expected<CompiledBundle> {
        NNC_LET(Built, compileIsolated(Request, Options, Folder));
        if (!ReadsFiles || cacheKeyOf(Request, Options) == Key)
          return Built;
        removeCached(Built.Folder);
        return fail("the model or the tuning file changed while it was "
                    "compiled");
      });
}

Expected<std::vector<Refusal>> listRefusals(const CompileRequest &Request) {
  // No target refuses an operator, and naming one leaves OpenCL closed.
  std::vector<FlagUse> Flags = Request.Flags;
  llvm::erase_if(Flags, [](const FlagUse &F) { return F.Name == "target"; });
  Flags.push_back({"target", allTargets().back().Name.str()});
  NNC_LET(Options, resolveFlags(Flags));

  std::vector<Refusal> Refusals;
  auto Sort = [&](std::unique_ptr<llvm::ErrorInfoBase> Problem) -> Error {
    std::string Message = Problem->message();
    std::optional<int64_t> Index = operatorNamedBy(Message);
    if (!Index)
      return Error(std::move(Problem));
    Refusals.push_back({*Index, std::move(Message)});
    return Error::success();
  };
  NNC_TRY(runIsolated([&] {
    ExprScope Context;
    return llvm::handleErrors(findRefusals(Request.Bytes, Options), Sort);
  }));
  return Refusals;
}

void BundleFiles::add(StringRef Name, StringRef Contents) {
  struct alignas(NNC_ALIGNMENT) Line {
    char Bytes[NNC_ALIGNMENT];
  };
  auto Owned = std::make_shared<std::pair<std::string, std::vector<Line>>>(
      Name.str(), std::vector<Line>(Contents.size() / sizeof(Line) + 1));
  auto *Copy = reinterpret_cast<char *>(Owned->second.data());
  llvm::copy(Contents, Copy);
  Files.push_back({Owned->first.c_str(), Copy, Contents.size()});
  Owners.push_back(std::move(Owned));
}

Expected<BundleFiles> BundleFiles::read(StringRef Folder) {
  BundleFiles Result;
  auto ReadAll = [&]() -> Error {
    NNC_LET(Names, listFolder(Folder));
    for (const std::string &Name : Names) {
      NNC_LET(File, mapFile(joinPath(Folder, Name)));
      Result.add(Name, File->getBuffer());
    }
    return Error::success();
  };
  NNC_TRY(cannot("read", Folder, ReadAll()));
  return Result;
}

} // namespace nnc
