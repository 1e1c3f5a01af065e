//===- Usage.h - What a model says about using a tensor ---------*- C++ -*-===//

#ifndef NNC_IR_USAGE_H
#define NNC_IR_USAGE_H

#include <cstdint>
#include <string>
#include <vector>

namespace nnc {

/// What an output holds. The manifest stores these numbers.
enum class OutputRole : uint8_t {
  Unknown,
  /// The result of a softmax or a sigmoid.
  Probabilities,
  /// The results of a detector's post-processing.
  DetectionBoxes,
  DetectionClasses,
  DetectionScores,
};

/// Advice for callers about an input or output. It changes no result.
struct Usage {
  /// For an image: the real value is `(pixel - mean) / deviation`, for pixels
  /// from 0 to 255. Each has no value, one, or one for each channel.
  std::vector<float> Mean = {};
  std::vector<float> Deviation = {};
  /// For scores or classes: the text of a file that names the classes, or
  /// empty.
  std::string Labels = {};
  /// For sound: samples a second and interleaved channels, or 0 if not stated.
  uint32_t SampleRate = 0;
  uint32_t AudioChannels = 0;
  /// For a float input that the model quantizes at once: the values beyond
  /// which that saturates. Both are 0 otherwise.
  float Lowest = 0;
  float Highest = 0;
  OutputRole Role = OutputRole::Unknown;
  /// For DetectionClasses: how many there are.
  uint32_t ClassCount = 0;
};

} // namespace nnc

#endif // NNC_IR_USAGE_H
