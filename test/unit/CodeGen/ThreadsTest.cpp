//===- ThreadsTest.cpp - Compilations share nothing -----------------------===//

#include "compiler/CodeGen/CodeGen.h"
#include "compiler/Driver/Driver.h"
#include "compiler/IR/ExprScope.h"

#include <future>
#include <gtest/gtest.h>

namespace nnc {
namespace {

constexpr StringRef Model = R"(
entry @main(%x: f32[1, 16, 16, 32]) {
  %w: f32[32, 3, 3, 32] = random(1, -0.1, 0.1)
  %y = conv(%x, %w, padding=same, activation=relu)
  %v: f32[64, 32] = random(2, -0.1, 0.1)
  %z = fully_connected(%y, %v)
  %p = softmax(%z)
  return %p
}
)";

/// The sources for several targets and in C++.
std::string compileModel() {
  ExprScope Scope;
  CompileOptions Options;
  Options.Floats = Precision::Half;
  Graph G = llvm::cantFail(parseGraph(Model));
  llvm::cantFail(simplifyGraph(G));
  llvm::cantFail(configureGraph(G, Options));
  Program P = llvm::cantFail(lowerGraph(G, Options));
  optimize(P, Options);
  auto Nowhere = [](const Buffer *) -> int64_t { return 0; };
  std::string Source = generateReference(P, Nowhere).Source;
  for (StringRef Name : {"nvidia-hopper", "generic", "cpu"})
    Source += generateOpenCL(P, *findTarget(Name), Nowhere).Source;
  return Source;
}

TEST(ThreadsTest, TwoCompileAtOnceAndGetTheSameSource) {
  std::promise<void> Start;
  auto CompileOnStart = [Started = Start.get_future().share()] {
    Started.wait();
    return compileModel();
  };
  auto First = std::async(std::launch::async, CompileOnStart);
  auto Second = std::async(std::launch::async, CompileOnStart);
  Start.set_value();
  std::string FromFirst = First.get(), FromSecond = Second.get();

  std::string Alone = compileModel();
  ASSERT_NE(Alone.find("void conv_0("), std::string::npos);
  EXPECT_EQ(FromFirst, Alone);
  EXPECT_EQ(FromSecond, Alone);
}

} // namespace
} // namespace nnc
