//===- Ranking.h - The best classes or detections of a run ------*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_RANKING_H
#define NNC_TOOLS_COMMON_RANKING_H

#include "Runner.h"

#include <optional>

namespace nnc::tool {

/// Which outputs `--top` reads, and how it prints them.
class Ranking {
public:
  /// \p ScoresName and \p LabelsPath may be empty. Fails if it cannot tell the
  /// scores from other outputs, such as boxes.
  static Expected<Ranking> find(const Signature &Entry, StringRef ScoresName,
                                StringRef LabelsPath);

  void print(const Tensors &Outputs, size_t Top) const;

private:
  Error readLabels(StringRef Packed, StringRef Path, size_t Classes);
  std::string labelOf(size_t Class) const;
  void printClasses(const Tensors &Outputs, size_t Row, size_t Top) const;
  void printDetections(const Tensors &Outputs, size_t Row, size_t Top) const;

  /// The position among the outputs of the scores, and the length of a row of
  /// them: a classifier's classes, or a detector's places.
  size_t Scores = 0;
  size_t RowLength = 0;
  /// The positions of a detector's other outputs.
  struct Detector {
    size_t Boxes;
    size_t Classes;
  };
  std::optional<Detector> Detections;
  /// None, or one for each class.
  std::vector<std::string> Labels;
};

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_RANKING_H
