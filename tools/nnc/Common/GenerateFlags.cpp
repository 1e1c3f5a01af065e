//===- GenerateFlags.cpp - What nnc generate and nnc chat share -----------===//

#include "GenerateFlags.h"
#include "Text.h"

#include "compiler/Bundle/Generation.h"
#include "compiler/Library/Library.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

namespace nnc::tool {
namespace {

/// Runs the package's module, or says what is missing in nnc's own manner.
constexpr const char *TextLayerScript = R"(import sys
del sys.path[0]
sys.path[:0] = sys.argv.pop(1).splitlines()
try:
    from nnc._console import main
except ImportError as error:
    sys.exit(f"nnc: error: text needs nnc's Python package: {error}")
sys.exit(main()))";

/// The folder of the package that was built with this program, if there is one.
std::string packageBesideProgram() {
  std::string Program = llvm::sys::fs::getMainExecutable("nnc", nullptr);
  using llvm::sys::path::parent_path;
  std::string Folder = joinPath(parent_path(parent_path(Program)), "python");
  return isFolder(joinPath(Folder, "nnc")) ? Folder : "";
}

/// Exporters of ONNX save the tokenizer beside the model.
std::string tokenizerBeside(StringRef Model, StringRef Bundle) {
  std::string Folder = llvm::sys::path::parent_path(Model).str();
  if (Folder.empty())
    Folder = ".";
  using llvm::sys::fs::exists;
  return !isFolder(Model) && !exists(joinPath(Bundle, generation::ChatFile)) &&
                 exists(joinPath(Folder, "tokenizer.json"))
             ? Folder
             : "";
}

} // namespace

GenerateFlags::GenerateFlags(Command &Owner)
    : Owner(Owner), Path(cl::Positional, cl::Required, cl::desc("MODEL|BUNDLE"),
                         cl::sub(Owner), cl::cat(options())),
      MaxTokens(
          "max-tokens", cl::value_desc("N"),
          cl::desc("End an answer here (default: when the cache is full)"),
          cl::sub(Owner), cl::cat(options())),
      Temperature("temperature", cl::value_desc("T"),
                  cl::desc("Draw tokens at random (default: 0, the likeliest)"),
                  cl::sub(Owner), cl::cat(options())),
      TopK("top-k", cl::value_desc("K"), cl::desc("Draw among the K likeliest"),
           cl::sub(Owner), cl::cat(options())),
      TopP("top-p", cl::init(1), cl::value_desc("P"),
           cl::desc(
               "Draw among the likeliest that have the probability P together"),
           cl::sub(Owner), cl::cat(options())),
      Seed("seed", cl::value_desc("N"), cl::desc("The seed of the draws"),
           cl::sub(Owner), cl::cat(options())),
      Tokenizer(
          "tokenizer", cl::value_desc("PATH"),
          cl::desc("A tokenizer's file or folder (default: the model's own)"),
          cl::sub(Owner), cl::cat(options())),
      System("system", cl::value_desc("TEXT"), cl::desc("The system's message"),
             cl::sub(Owner), cl::cat(options())),
      Placing(Owner), Compiling(Owner) {}

Expected<nnc_generate_options> GenerateFlags::sampling() const {
  NNC_TRY(checkAmount(Temperature));
  if (!(TopP > 0 && TopP <= 1))
    return usageError("--top-p takes a number above 0, up to 1");
  if (MaxTokens.getNumOccurrences() && MaxTokens == 0)
    return usageError("--max-tokens must be at least 1");
  nnc_generate_options Options{};
  Options.size = sizeof(Options);
  Options.temperature = float(Temperature);
  Options.top_k = TopK;
  Options.top_p = float(TopP);
  Options.seed = Seed;
  Options.max_tokens = MaxTokens;
  return Options;
}

bool GenerateFlags::choosesTokens() const {
  return MaxTokens.getNumOccurrences() || Temperature.getNumOccurrences() ||
         TopK.getNumOccurrences() || TopP.getNumOccurrences();
}

Expected<Placement> GenerateFlags::placement() const {
  return Placing.resolve(Compiling, isFolder(Path));
}

Expected<std::string> GenerateFlags::findBundle() const {
  if (isFolder(Path))
    return path();
  CompileRequest Request{{}, Path, Compiling.uses(), Placing.Device};
  Request.Flags.push_back({"only-generate", ""});
  NNC_LET(Compiled, compileToCache(Request, {}));
  for (const std::string &Text : Compiled.Notes)
    note(Text);
  return Compiled.Folder;
}

Error GenerateFlags::runTextLayer(const TextRequest &Request) const {
  NNC_LET(Options, sampling());
  NNC_LET(Where, placement());
  if (!Where.InstructionSet.empty())
    return usageError("with text, --cpu applies to a model, not to a bundle");
  NNC_LET(Folder, findBundle());
  using llvm::json::Object;
  std::string Settings;
  llvm::raw_string_ostream(Settings) << llvm::json::Value(Object{
      {"placement",
       Object{{"kind", int(Where.Backend)},
              {"device", llvm::json::fixUTF8(Where.Device)},
              {"target", llvm::json::fixUTF8(Where.Target)},
              {"self_check", Where.SelfCheck},
              {"threads", Placing.Threads
                              ? llvm::json::Value(Placing.Threads.getValue())
                              : nullptr}}},
      {"sampling", Object{{"temperature", Options.temperature},
                          {"top_k", Options.top_k},
                          {"top_p", Options.top_p},
                          {"seed", Options.seed}}},
      {"max_tokens", int64_t(Options.max_tokens)},
      {"chats", !Request.Prompt},
      {"raw", Request.IsRaw},
      {"json", Request.PrintsJson}});
  const char *Named = getenv("NNC_PYTHON");
  std::vector<std::string> Words{
      Named ? Named : "python3",
      "-c",
      TextLayerScript,
      packageBesideProgram(),
      Settings,
      Folder,
      Tokenizer.empty() ? tokenizerBeside(Path, Folder) : Tokenizer.getValue(),
      System,
      Request.Prompt.value_or("")};
  std::vector<char *> Arguments;
  for (std::string &Word : Words)
    Arguments.push_back(Word.data());
  Arguments.push_back(nullptr);
  execvp(Arguments[0], Arguments.data());
  return withContext(
      systemError(),
      format("text needs Python, but {} does not start", quoteName(Words[0])));
}

} // namespace nnc::tool
