//===- ExpandAttention.cpp - What an Attend stage means -------------------===//

#include "compiler/IR/Program.h"

#include <cmath>

namespace nnc {

std::vector<Stage> expandAttention(const Stage &S) {
  Index Row(S.Axes.begin(), S.Axes.end() - 1), Pair = Row;
  Expr Key = Pair.emplace_back(S.InnerAxes[0]);
  std::vector<Stage> Stages;
  // Gives the load of what the new stage stores at each of its points.
  auto Add = [&](Stage::Kind Form, const Index &Axes, Expr Inner, Expr Operand,
                 Expr Result, Expr Value) {
    Stage &New = Stages.emplace_back();
    New.Form = Form;
    New.Axes = Axes;
    New.InnerAxes = {Inner};
    New.Operand = Operand;
    New.Result = Result;
    const Buffer *To =
        Buffer::create({"t", Storage::Temporary, Scalar::F32, extentsOf(Axes)});
    New.Stores.push_back({To, Axes, Value});
    return load(To, Axes);
  };
  Expr Logit =
      Add(Stage::Contract, Pair, S.Score.Axis, S.Score.Query, S.Score.Result,
          select(Key < S.InnerExtent, S.Operand, -INFINITY));
  Stages.back().Factor = S.Score.Key;
  Expr Peak = Add(Stage::Reduce, Row, Key, Logit, S.Result, S.Result);
  Stages.back().How = Combiner::Max;
  Expr Weight = math(Op::Exp, Logit - Peak);
  Expr Total = Add(Stage::Reduce, Row, Key, Weight, S.Result, S.Result);

  Stage &Last = Stages.emplace_back(S);
  Last.Form = Stage::Contract;
  Last.Operand = Weight / Total;
  Last.Score = {};
  Last.InnerExtent = {};
  return Stages;
}

} // namespace nnc
