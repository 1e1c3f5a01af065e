//===- Text.h - Tables, figures and JSON for the terminal -------*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_TEXT_H
#define NNC_TOOLS_COMMON_TEXT_H

#include "compiler/IR/Origin.h"

#include "llvm/Support/JSON.h"

namespace nnc::tool {

namespace json = llvm::json;

/// Columns that are as wide as their cells.
class Table {
public:
  /// A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> Headings);
  void add(std::vector<std::string> Row);
  void print(llvm::raw_ostream &OS) const;

private:
  std::vector<std::vector<std::string>> Rows;
  std::vector<bool> AlignsRight;
};

/// "2.41 MB", in powers of 1000.
std::string formatAmount(double Amount, StringRef Unit);
inline std::string formatBytes(uint64_t Bytes) {
  return formatAmount(double(Bytes), "B");
}

/// Text from a model or a file, as valid UTF-8 without control characters.
std::string printable(StringRef Text);
/// "3 CONV_2D".
std::string shortName(const Origin &Operator);

/// Prints "nnc: Kind: Message" on standard error, each line made printable().
void tell(StringRef Kind, StringRef Message);
/// Tells the user something that is neither a result nor an error.
inline void note(StringRef Message) { tell("note", Message); }

/// Any bytes as a JSON string.
json::Value jsonText(StringRef Text);
json::Object jsonOf(const Origin &Operator);
void printJson(json::Object Fields);

/// Lines of text as one label in Graphviz's language.
std::string dotLabel(ArrayRef<std::string> Lines);
void beginDot(llvm::raw_ostream &OS);

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_TEXT_H
