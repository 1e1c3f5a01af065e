//===- BundleFolder.h - Puts a bundle's files in their folder ---*- C++ -*-===//

#ifndef NNC_BUNDLE_BUNDLEFOLDER_H
#define NNC_BUNDLE_BUNDLEFOLDER_H

#include "compiler/Support/Files.h"

namespace nnc {

/// The folder that a bundle goes to, and a private one in which it is staged.
///
/// A destination that exists stays the same folder, so it keeps its owner, mode
/// and ACLs, and shells and containers that are in it see the new files.
class BundleFolder {
public:
  /// Fails if writing to \p Path would lose a file that nnc did not write, or
  /// an edit to one that it did.
  static Expected<BundleFolder> prepare(StringRef Path);

  const std::string &destination() const { return Destination; }
  const std::string &staging() const { return Staging; }

  /// Replaces the destination's files by the staged ones.
  Error publish();

private:
  /// The files of the old bundle, or the reason why they must stay.
  Expected<std::vector<std::string>> oldFiles(bool IsStaged) const;

  std::string Destination;
  std::unique_ptr<ScratchFolder> Scratch;
  /// A folder in Scratch.
  std::string Staging;
  /// Whether Scratch is inside the destination, which is a mount point or has a
  /// parent that cannot be written.
  bool StagesInside = false;
};

} // namespace nnc

#endif // NNC_BUNDLE_BUNDLEFOLDER_H
