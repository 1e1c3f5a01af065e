//===- Refusals.cpp - Many errors as a short list of causes ---------------===//

#include "compiler/Support/Refusals.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace nnc {
namespace {

constexpr size_t MaxCauses = 50, MaxNameLength = 80;

/// Whether a name or number after \p Before says what is refused, not where.
bool namesCause(StringRef Before) {
  return Before.endswith("attribute ") || Before.endswith("no operator ") ||
         Before.endswith("(builtin ") || Before.endswith("field ");
}

struct SplitMessage {
  /// The message without its names and numbers.
  std::string Cause;
  /// The whole message, with short names.
  std::string Example;
};

SplitMessage splitMessage(StringRef Text) {
  SplitMessage Parts;
  while (!Text.empty()) {
    // quoteName() leaves no quote inside a name.
    size_t Length = Text[0] == '"'   ? Text.find('"', 1) + 1
                    : Text[0] == '[' ? Text.find(']') + 1
                                     : Text.take_while(llvm::isAlnum).size();
    StringRef Word = Text.take_front(std::max<size_t>(Length, 1));
    bool IsDetail = Word[0] == '"' || Word[0] == '[' ||
                    (llvm::isDigit(Word[0]) &&
                     !StringRef(Parts.Example).endswith("_")); // CONV_2D
    if (!IsDetail || namesCause(Parts.Example))
      Parts.Cause += Word;
    Parts.Example += Word[0] == '"' ? shortenName(Word) : Word.str();
    Text = Text.drop_front(Word.size());
  }
  return Parts;
}

} // namespace

std::string shortenName(StringRef Name) {
  // The margin keeps a shortened name, once it is quoted, as it is.
  constexpr size_t Kept = MaxNameLength / 2 - 8;
  if (Name.size() <= MaxNameLength)
    return Name.str();
  return format("{}...{}", Name.take_front(Kept), Name.take_back(Kept));
}

Error groupByCause(Error Problems) {
  struct Group {
    std::string Example;
    size_t Others = 0;
  };
  std::vector<Group> Groups;
  llvm::StringMap<size_t> GroupOfCause;
  llvm::handleAllErrors(std::move(Problems), [&](const llvm::ErrorInfoBase &E) {
    SplitMessage Parts = splitMessage(E.message());
    auto [It, IsNew] = GroupOfCause.try_emplace(Parts.Cause, Groups.size());
    if (IsNew)
      Groups.push_back({std::move(Parts.Example)});
    else
      ++Groups[It->second].Others;
  });

  Error Grouped = Error::success();
  for (const Group &G : ArrayRef<Group>(Groups).take_front(MaxCauses))
    Grouped = llvm::joinErrors(
        std::move(Grouped),
        G.Others ? fail("{} (and {} more like it)", G.Example, G.Others)
                 : makeError(G.Example));
  if (Groups.size() <= MaxCauses)
    return Grouped;
  return llvm::joinErrors(std::move(Grouped), fail("and {} further causes",
                                                   Groups.size() - MaxCauses));
}

} // namespace nnc
