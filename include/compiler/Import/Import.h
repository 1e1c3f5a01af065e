//===- Import.h - Reading models --------------------------------*- C++ -*-===//

#ifndef NNC_IMPORT_IMPORT_H
#define NNC_IMPORT_IMPORT_H

#include "compiler/IR/Graph.h"

#include <functional>

namespace nnc {

/// The sizes that a model leaves open. An ONNX model needs them to be read at
/// all; other formats store sizes, which setInputShape() can change later.
struct ImportOptions {
  using OptionalShapes = std::vector<std::optional<Shape>>;

  /// Shapes in place of the stored ones, by the input's name.
  std::vector<std::pair<std::string, ShapeRange>> InputShapes;
  /// The extents of named dimensions.
  std::vector<std::pair<std::string, Range>> Dimensions;
  /// Becomes Graph::MaxExtent.
  std::optional<int64_t> MaxExtent;
  /// Whether an ONNX decoder gets the signatures that generation needs: beside
  /// its own entry if the past has a range of lengths, or in its place.
  enum : uint8_t { Never, IfPossible, Only } Generation = Never;
  /// For Only: the tokens that its cache holds.
  std::optional<int64_t> CacheLength;
  /// Asked only if those leave a size open: given the inputs' names, the shapes
  /// of the data at hand for them.
  std::function<Expected<OptionalShapes>(ArrayRef<std::string>)> SampleShapes;
};

/// Reads and verifies the model in a file, whose format is told from its bytes.
/// Errors do not name the file: the caller does.
Expected<Graph> importModel(StringRef Path, const ImportOptions &Options = {});
/// The same for a file's contents, which must be aligned to 8 bytes. The
/// graph's constants refer into them.
Expected<Graph> importModel(const Data &File,
                            const ImportOptions &Options = {});

/// What becomes of one of a format's operators.
struct OperatorSupport {
  std::string Name;
  /// The graph operator, or several with spaces between; empty if it leaves no
  /// node, or is refused.
  StringRef Operator;
  /// Why it is refused; empty if it is not.
  StringRef Refusal;
};

struct FormatSupport {
  StringRef Name;
  std::vector<OperatorSupport> Operators;
};

/// Every operator of each format's schema, and the custom ones that nnc knows.
std::vector<FormatSupport> supportedFormats();

} // namespace nnc

#endif // NNC_IMPORT_IMPORT_H
