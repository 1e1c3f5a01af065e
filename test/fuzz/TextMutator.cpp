//===- TextMutator.cpp - Mutates text by words and lines ------------------===//
//
// A changed byte rarely gets past a parser. Replacing a word by another of its
// kind does, above all if it is replaced everywhere, as shapes then still
// agree.
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <optional>

namespace nnc::fuzz {
namespace {

bool isWordCharacter(char C) {
  return llvm::isAlnum(C) || StringRef("_.-%@").contains(C);
}

bool isNumber(StringRef Word) {
  return llvm::isDigit(Word.front()) || Word.front() == '-';
}

/// Words, and the single characters between them.
using Tokens = std::vector<std::string>;

Tokens split(StringRef Text) {
  Tokens All;
  for (; !Text.empty(); Text = Text.drop_front(All.back().size()))
    All.push_back(isWordCharacter(Text.front())
                      ? Text.take_while(isWordCharacter).str()
                      : Text.take_front().str());
  return All;
}

/// Tells numbers, values, functions, operators, attributes, their values and
/// types apart, by a character in or beside the word. Zero for what is no word.
char kindOf(const Tokens &Text, size_t I) {
  char First = Text[I].front();
  char Next = I + 1 < Text.size() ? Text[I + 1].front() : ' ';
  if (!isWordCharacter(First))
    return 0;
  if (isNumber(Text[I]))
    return '0';
  if (First == '%' || First == '@')
    return First;
  if (I > 1 && Text[I - 2] == ":")
    return ':';
  if (Next == '(' || Next == '=')
    return Next;
  return I > 0 && Text[I - 1] == "=" ? 'v' : 'w';
}

class LineMutator : Dice {
public:
  LineMutator(StringRef Own, StringRef Other, unsigned Seed)
      : Dice(Seed), Text(split(Own)), Donor(split(Other)) {}

  std::string run() {
    if (oneIn(10))
      moveBetween("\n");
    else if (oneIn(5))
      moveBetween(",)]");
    else
      replaceWord();
    return llvm::join(Text, "");
  }

private:
  /// The position of some token whose kind is \p Wanted.
  template <typename Fn>
  std::optional<size_t> find(const Tokens &In, Fn Wanted) {
    std::vector<size_t> Found;
    for (size_t I = 0; I < In.size(); ++I)
      if (Wanted(I))
        Found.push_back(I);
    return Found.empty() ? std::nullopt : std::optional(among(Found));
  }

  std::string otherNumber(const std::string &Word) {
    if (Word.find_first_of(".e") != std::string::npos)
      return format("{:e}", real(std::strtod(Word.c_str(), nullptr)));
    return std::to_string(integer(std::strtoll(Word.c_str(), nullptr, 10)));
  }

  void replaceWord() {
    auto At = find(Text, [&](size_t I) { return kindOf(Text, I); });
    if (!At)
      return;
    char Kind = kindOf(Text, *At);
    const Tokens &Source = Kind == '%' || Kind == '@' ? Text : Donor;
    auto From =
        find(Source, [&](size_t I) { return kindOf(Source, I) == Kind; });
    std::string Old = Text[*At], New = From ? Source[*From] : Old;
    if (Kind == '0' && !oneIn(4))
      New = otherNumber(Old);
    if (Kind == '%' || oneIn(2))
      Text[*At] = New;
    else
      std::replace(Text.begin(), Text.end(), Old, New);
    if (Kind == ':' && oneIn(2))
      removeScales();
  }

  /// Not every type can have them.
  void removeScales() {
    for (auto Open = llvm::find(Text, "<"); Open != Text.end();) {
      auto Close = std::find(Open, Text.end(), ">");
      Open = Text.erase(Open, Close + (Close != Text.end()));
      Open = std::find(Open, Text.end(), "<");
    }
  }

  /// Some tokens, from the first of \p Marks up to the next of any of them.
  auto findItem(Tokens &In, StringRef Marks) {
    auto At = find(In, [&](size_t I) { return In[I][0] == Marks[0]; });
    auto First = In.begin() + At.value_or(In.size());
    return llvm::make_range(
        First, std::find_if(First + bool(At), In.end(), [&](auto &Token) {
          return Marks.contains(Token[0]);
        }));
  }

  /// Removes a line or an item of a list, repeats one, or adds the donor's.
  void moveBetween(StringRef Marks) {
    auto Item = findItem(Text, Marks);
    if (oneIn(3)) {
      Text.erase(Item.begin(), Item.end());
      return;
    }
    auto From = oneIn(2) ? Item : findItem(Donor, Marks);
    Tokens Copy(From.begin(), From.end());
    Text.insert(Item.end(), Copy.begin(), Copy.end());
  }

  Tokens Text, Donor;
};

} // namespace

size_t mutateText(uint8_t *Data, size_t Size, size_t MaxSize, StringRef Donor,
                  unsigned Seed) {
  StringRef Old(reinterpret_cast<const char *>(Data), Size);
  std::string New = Seed % 8 ? LineMutator(Old, Donor, Seed).run() : "";
  if (New.empty() || New == Old || New.size() > MaxSize)
    return LLVMFuzzerMutate(Data, Size, MaxSize);
  llvm::copy(New, Data);
  return New.size();
}

} // namespace nnc::fuzz
