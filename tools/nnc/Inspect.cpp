//===- Inspect.cpp - nnc inspect: describes a model or a bundle -----------===//

#include "Common/Describe.h"
#include "CompileFlags.h"

namespace nnc::tool {
namespace {

Error runInspect();
Command Inspect("inspect", "Describe a model or a bundle", runInspect);

cl::opt<std::string> Path(cl::Positional, cl::Required,
                          cl::desc("MODEL|BUNDLE"), cl::sub(Inspect),
                          cl::cat(options()));
// Each value is a flag of its own, and joins the subcommand named before it.
cl::opt<Style> Wanted(
    cl::sub(Inspect), cl::cat(options()),
    cl::desc("In place of the summary, print"), cl::init(Style::Summary),
    cl::values(
        clEnumValN(Style::Operators, "operators",
                   "Each operator of a model, or each kernel of a bundle"),
        clEnumValN(Style::Json, "json", "All of it as JSON"),
        clEnumValN(Style::Dot, "dot", "The graph, for Graphviz")));
CompileFlags Flags(Inspect);

Error runInspect() {
  if (isFolder(Path)) {
    NNC_LET(Target, Flags.variantOfBundle(Inspect));
    NNC_LET(B, Bundle::open(Path));
    return withContext(describeBundle(B, Target, Wanted), Path);
  }
  NNC_LET(Options, Flags.resolve());
  NNC_LET(G, withContext(loadGraph(Path, Options), Path));
  describeModel(G, Options, Wanted);
  return Error::success();
}

} // namespace
} // namespace nnc::tool
