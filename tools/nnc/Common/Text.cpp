//===- Text.cpp - Tables, figures and JSON for the terminal ---------------===//

#include "Text.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc::tool {
namespace {

std::string validUtf8(StringRef Text) {
  return json::isUTF8(Text) ? Text.str() : json::fixUTF8(Text);
}

} // namespace

Table::Table(std::vector<std::string> Headings) {
  for (std::string &Heading : Headings) {
    StringRef Text = Heading;
    AlignsRight.push_back(Text.consume_front(">"));
    Heading = Text.str();
  }
  Rows.push_back(std::move(Headings));
}

void Table::add(std::vector<std::string> Row) {
  assert(Row.size() == AlignsRight.size());
  Rows.push_back(std::move(Row));
}

void Table::print(llvm::raw_ostream &OS) const {
  // One very long name does not widen every row.
  constexpr size_t MaxWidth = 60;
  std::vector<size_t> Widths(AlignsRight.size());
  for (const auto &Row : Rows)
    for (size_t I = 0; I < Row.size(); ++I)
      Widths[I] = std::max(Widths[I], std::min(Row[I].size(), MaxWidth));
  for (const auto &Row : Rows) {
    std::string Line;
    for (size_t I = 0; I < Row.size(); ++I)
      Line +=
          format(AlignsRight[I] ? "{:>{}}  " : "{:<{}}  ", Row[I], Widths[I]);
    OS << StringRef(Line).rtrim() << '\n';
  }
}

std::string formatAmount(double Amount, StringRef Unit) {
  constexpr const char *Prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
  size_t Power = 0;
  for (; Amount >= 999.5 && Power + 1 < std::size(Prefixes); ++Power)
    Amount /= 1000;
  std::string Text = format("{:.3g} {}{}", Amount, Prefixes[Power], Unit);
  return StringRef(Text).rtrim().str();
}

std::string printable(StringRef Text) {
  std::string Result;
  for (char C : validUtf8(Text))
    Result += uint8_t(C) < ' ' || C == '\x7F' ? format("\\{:02X}", int(C))
                                              : std::string(1, C);
  return Result;
}

std::string shortName(const Origin &Operator) {
  return format("{} {}", Operator.Index, printable(Operator.Kind));
}

void tell(StringRef Kind, StringRef Message) {
  // Results come before the verdict on them.
  llvm::outs().flush();
  llvm::errs() << "nnc: " << Kind << ": ";
  for (StringRef Line : llvm::split(Message, '\n'))
    llvm::errs() << printable(Line) << '\n';
}

json::Value jsonText(StringRef Text) { return validUtf8(Text); }

json::Object jsonOf(const Origin &Operator) {
  return json::Object{{"index", Operator.Index},
                      {"kind", jsonText(Operator.Kind)},
                      {"name", jsonText(Operator.Name)}};
}

void printJson(json::Object Fields) {
  json::OStream(llvm::outs(), /*IndentSize=*/2).value(std::move(Fields));
  llvm::outs() << '\n';
}

std::string dotLabel(ArrayRef<std::string> Lines) {
  constexpr size_t MaxLength = 48;
  std::vector<std::string> Escaped;
  for (StringRef Line : Lines) {
    std::string &Text =
        Escaped.emplace_back(Line.size() > MaxLength ? "..." : "");
    for (char C : printable(Line.take_back(MaxLength)))
      Text += C == '&'                ? "&amp;"
              : C == '"' || C == '\\' ? std::string{'\\', C}
                                      : std::string(1, C);
  }
  return format("label=\"{}\"", llvm::join(Escaped, "\\n"));
}

void beginDot(llvm::raw_ostream &OS) {
  OS << "digraph {\n"
        "  node [shape=box, fontname=Helvetica, fontsize=11]\n"
        "  edge [fontname=Helvetica, fontsize=9]\n";
}

} // namespace nnc::tool
