//===- Labels.cpp - The names of classes ----------------------------------===//
//
// A file is read either as a list, where a label's position is its class, or as
// a table, where each label has an index. Both then meet the same rules on the
// count and on a background class.
//
//===----------------------------------------------------------------------===//

#include "Labels.h"
#include "Files.h"
#include "Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/StringSaver.h"

#include <map>
#include <optional>
#include <set>

namespace nnc::tool {
namespace {

using Labels = std::vector<std::string>;
using LabelTable = std::map<size_t, std::string>;

/// ImageNet's classifiers come with and without a background class in front.
constexpr size_t ImageNetClasses = 1000;

bool isBackground(StringRef Label) {
  constexpr StringRef Names[] = {"background", "bg", "dummy", "unlabeled",
                                 "???"};
  return llvm::is_contained(Names, StringRef(Label.trim('_').lower()));
}

//===-- Which class a label names -----------------------------------------===//

/// What to add to a label's position to get its class, if \p List fits.
std::optional<int> classOffset(const Labels &List, size_t Classes) {
  if (List.size() == Classes)
    return 0;
  if (List.size() == Classes + 1 && isBackground(List.front()))
    return -1;
  if (List.size() == ImageNetClasses && Classes == ImageNetClasses + 1 &&
      !isBackground(List.front()))
    return 1;
  return std::nullopt;
}

Expected<Labels> fitList(Labels List, size_t Classes) {
  std::optional<int> Offset = classOffset(List, Classes);
  NNC_REQUIRE(Offset,
              "has {} labels for {} classes; give one a line and nothing else, "
              "or start each line with its class, counted from 0",
              List.size(), Classes);
  if (*Offset < 0) {
    note(format("the model has {} classes, so the first label, {}, is left out",
                Classes, quoteName(List.front())));
    List.erase(List.begin());
  } else if (*Offset > 0) {
    note(
        "there are 1000 labels for 1001 classes, so class 0 is taken to be the "
        "background");
    List.insert(List.begin(), "background");
  }
  return List;
}

Expected<Labels> fitTable(const LabelTable &Table, size_t Classes) {
  NNC_REQUIRE(!Table.empty(), "has 0 labels for {} classes", Classes);
  size_t First = Table.begin()->first, Last = Table.rbegin()->first;
  NNC_REQUIRE(Last <= Classes, "has the index {}, but there are {} classes",
              Last, Classes);
  Labels List(Last + 1);
  for (const auto &[Index, Label] : Table)
    List[Index] = Label;
  // A table that ends one beyond the last class counts from 1.
  if (First > 0 && Last == Classes)
    List.erase(List.begin());
  if (First == 0 ? classOffset(List, Classes).has_value()
                 : List.size() == Classes)
    return fitList(std::move(List), Classes);

  // Classes may be left out. But a table that only stops early is as likely to
  // be for other classes, or to lack a background class in front.
  bool HasNoGaps =
      First <= 1 && Table.size() > 1 && Table.size() == Last - First + 1;
  bool IsOneShort = Last + 2 == Classes && Table.size() > Classes / 2;
  NNC_REQUIRE(
      Last < Classes && !HasNoGaps && !IsOneShort,
      "has labels for the indices {} to {}, but the model's classes are "
      "0 to {}; number the labels as the model does, up to its last class",
      First, Last, Classes - 1);
  List.resize(Classes);
  return List;
}

//===-- Lines of text -----------------------------------------------------===//

/// Without the quotes that a spreadsheet or Python puts around it.
std::string unquote(StringRef Text) {
  if (Text.size() <= 2 || Text.front() != Text.back() ||
      !StringRef("\"'").contains(Text.front()))
    return Text.str();
  SmallVector<StringRef> Pieces;
  Text.drop_front().drop_back().split(Pieces, "\"\"");
  return llvm::join(Pieces, "\"");
}

/// What may stand between an index and its label, beside blanks.
constexpr llvm::StringLiteral LabelSeparators = ":,;=|";

struct IndexedLine {
  size_t Index;
  /// Empty if the line has only the index.
  std::string Label;
};

/// `7 cat`, `7: cat`, `7. cat`, `"7","cat"`, `{7: 'cat',`.
std::optional<IndexedLine> splitIndexFirst(StringRef Line) {
  size_t Index = 0;
  Line = Line.ltrim("{[(\"'");
  if (Line.consumeInteger(10, Index))
    return std::nullopt;
  // A spreadsheet may write a whole number so.
  Line.consume_front(".0");
  Line = Line.ltrim("\"'");
  StringRef Label = Line.ltrim();
  // A sign that is all that follows a blank is the label itself.
  bool IsSign = Label.size() == 1 && Label.size() < Line.size();
  if (!Label.empty() && !IsSign &&
      (LabelSeparators.contains(Label.front()) ||
       (StringRef(".)]-").contains(Label.front()) &&
        Label.substr(1, 1) == " ")))
    Label = Label.drop_front().ltrim();
  if (!Line.empty() && Label.size() == Line.size())
    return std::nullopt;
  // Empty columns, or the punctuation of a dictionary.
  if (StringRef Bare = Label.rtrim(",; \t"); !Bare.empty())
    Label = Bare;
  if (Label.size() > 2 && Label.take_back(2) == format("{}}}", Label.front()))
    Label = Label.drop_back();
  return IndexedLine{Index, unquote(Label)};
}

/// `cat 7`, `cat,7`, `"cat","7"`.
std::optional<IndexedLine> splitIndexLast(StringRef Line) {
  Line = Line.rtrim(",; \t\"'}");
  StringRef Front = Line.rtrim("0123456789");
  size_t Index = 0;
  if (Line.drop_front(Front.size()).getAsInteger(10, Index))
    return std::nullopt;
  Front = Front.rtrim("\"'");
  StringRef Label = Front.rtrim();
  if (Label.size() > 1 && LabelSeparators.contains(Label.back()))
    Label = Label.drop_back().rtrim();
  if (Label.size() == Front.size())
    return std::nullopt;
  return IndexedLine{Index, unquote(Label)};
}

using LineSplitter = std::optional<IndexedLine> (*)(StringRef);

/// A comment, an empty row or a bracket.
bool isFiller(StringRef Line) {
  return Line.consume_front("#") || Line.ltrim(" \t,;{}[]\"").empty();
}

/// Whether most lines have an index and a label of their own. Names that merely
/// hold a number, such as "2 euro" or "Class 10", repeat the one or the other.
bool isTable(ArrayRef<StringRef> Lines, LineSplitter Split, size_t Classes) {
  std::set<size_t> Indices;
  llvm::StringSet<> Names;
  size_t Count = 0;
  for (StringRef Line : Lines) {
    Count += !isFiller(Line);
    if (auto Row = Split(Line);
        Row && Row->Index <= Classes && !Row->Label.empty()) {
      Indices.insert(Row->Index);
      Names.insert(Row->Label);
    }
  }
  return Count > 0 &&
         std::min<size_t>(Indices.size(), Names.size()) > Count / 2;
}

Expected<Labels> readTable(ArrayRef<StringRef> Lines, LineSplitter Split,
                           size_t Classes) {
  auto Where = [&](size_t I) {
    return format("line {}, {},", I + 1, quoteName(Lines[I]));
  };
  LabelTable Table;
  std::optional<size_t> Header;
  for (size_t I = 0; I < Lines.size(); ++I) {
    std::optional<IndexedLine> Row = Split(Lines[I]);
    if (isFiller(Lines[I]) && (!Row || Row->Index > Classes))
      continue;
    // A title or a header may stand above the rows.
    if (!Row && Table.empty()) {
      Header = I;
      continue;
    }
    NNC_REQUIRE(Row, "{} has no index, unlike the others", Where(I));
    NNC_REQUIRE(Row->Index <= Classes, "{} names no class: there are {}",
                Where(I), Classes);
    NNC_REQUIRE(Table.emplace(Row->Index, Row->Label).second,
                "{} has the same index as {}", Where(I),
                quoteName(Table[Row->Index]));
  }
  // What looked like a header may be the one row that is missing.
  NNC_REQUIRE(!Header || Table.size() + 1 != Classes || Table.empty() ||
                  Table.size() > Table.rbegin()->first - Table.begin()->first,
              "{} has no index, and one class has no label", Where(*Header));
  return fitTable(Table, Classes);
}

/// The cells of a row of CSV, as they are written.
SmallVector<StringRef> splitCells(StringRef Row) {
  SmallVector<StringRef> Cells;
  bool IsQuoted = false;
  size_t Start = 0;
  for (size_t I = 0; I <= Row.size(); ++I)
    if (I == Row.size() || (!IsQuoted && StringRef(",;\t").contains(Row[I])))
      Cells.push_back(Row.slice(std::exchange(Start, I + 1), I).trim());
    else
      IsQuoted ^= Row[I] == '"';
  return Cells;
}

/// The column of \p Header that has the earliest of \p Names.
std::optional<size_t> findColumn(ArrayRef<StringRef> Header,
                                 ArrayRef<StringRef> Names) {
  for (StringRef Name : Names)
    for (size_t I = 0; I < Header.size(); ++I)
      if (Header[I].trim('"').equals_insensitive(Name))
        return I;
  return std::nullopt;
}

/// If a header names more columns than the index and the label, cuts the rows
/// below it down to those two, in \p Storage.
void selectColumns(std::vector<StringRef> &Lines, llvm::StringSaver &Storage) {
  std::optional<size_t> Index, Label;
  size_t Columns = 0;
  for (StringRef &Line : Lines) {
    SmallVector<StringRef> Cells = splitCells(Line);
    if (Index && Label) {
      if (Cells.size() == Columns)
        Line = Storage.save(Cells[*Index] + "\t" + Cells[*Label]);
    } else if ((Columns = Cells.size()) > 2) {
      Index = findColumn(Cells, {"index", "idx", "class_id", "id"});
      Label =
          findColumn(Cells, {"display_name", "class_name", "name", "label"});
    }
  }
}

bool hasColumnOfNumbers(StringRef Line) {
  SmallVector<StringRef> Cells = splitCells(Line);
  return Cells.size() > 1 && llvm::any_of(Cells, [](StringRef Cell) {
           double Number = 0;
           return !Cell.trim('"').getAsDouble(Number);
         });
}

/// An empty line is a class without a name, or nothing: the count tells which.
Expected<Labels> readList(ArrayRef<StringRef> Lines, size_t Classes) {
  Labels All, Named;
  for (StringRef Line : Lines) {
    All.push_back(unquote(Line));
    if (!Line.empty())
      Named.push_back(All.back());
  }
  // The rows of a table may be in any order, so they are never taken for a
  // list.
  NNC_REQUIRE(
      size_t(llvm::count_if(Lines, hasColumnOfNumbers)) <= Named.size() / 2,
      "has a column of numbers, but they are not the indices 0 to {} in the "
      "first or the last column, as in {}",
      Classes - 1, quoteName(*llvm::find_if(Lines, hasColumnOfNumbers)));
  if (All == Named || !classOffset(Named, Classes))
    return fitList(std::move(All), Classes);
  // An empty first line stands for the background either way.
  NNC_REQUIRE(
      !classOffset(All, Classes) || All.front().empty(),
      "line {} is empty, and the count fits whether or not it is a class; "
      "remove it, or give it a name",
      llvm::find(All, "") - All.begin() + 1);
  return fitList(std::move(Named), Classes);
}

Expected<Labels> readLines(StringRef Text, size_t Classes) {
  std::vector<StringRef> Lines;
  for (Text = Text.rtrim(); !Text.empty();) {
    StringRef Line = Text.take_front(Text.find_first_of("\r\n"));
    NNC_REQUIRE(json::isUTF8(Line),
                "line {} is not UTF-8; save the file as that",
                Lines.size() + 1);
    Lines.push_back(Line.trim());
    Text = Text.drop_front(Line.size());
    if (!Text.consume_front("\r\n"))
      Text = Text.substr(1);
  }
  llvm::BumpPtrAllocator Memory;
  llvm::StringSaver Storage(Memory);
  selectColumns(Lines, Storage);
  for (LineSplitter Split : {splitIndexFirst, splitIndexLast})
    if (isTable(Lines, Split, Classes))
      return readTable(Lines, Split, Classes);
  return readList(Lines, Classes);
}

//===-- JSON --------------------------------------------------------------===//

constexpr const char *NoLabelsInJson = "is JSON, but neither a list of labels "
                                       "nor a map between indices and labels";

/// "cat", or ["n02123045", "cat"] as Keras has it.
Expected<std::string> labelOfJson(const json::Value &Item) {
  const json::Array *Parts = Item.getAsArray();
  auto Label = (Parts && !Parts->empty() ? Parts->back() : Item).getAsString();
  NNC_REQUIRE(Label, NoLabelsInJson);
  return Label->str();
}

/// Python's dictionaries, with their bare keys, are read line by line instead.
bool looksLikeJson(StringRef File) {
  constexpr size_t HeadBytes = 256;
  return File.rtrim().take_back().find_first_of("]}") == 0 &&
         llvm::Regex("(^|\n)[[{][[:space:]]*\"")
             .match(File.take_front(HeadBytes));
}

Expected<Labels> readJson(StringRef File, size_t Classes) {
  // The parser recurses at each bracket, so their number bounds its stack.
  constexpr size_t MaxBrackets = 10'000;
  NNC_REQUIRE(File.count('[') + File.count('{') <= MaxBrackets,
              "is JSON with more than {} lists and maps", MaxBrackets);
  NNC_LET(Root, withContext(json::parse(File), "is not valid JSON"));
  if (const json::Array *Items = Root.getAsArray()) {
    Labels List;
    for (const json::Value &Item : *Items) {
      // A list of pairs would have indices that this does not read.
      NNC_LET(Label, labelOfJson(Item.getAsArray() ? nullptr : Item));
      List.push_back(Label);
    }
    return fitList(std::move(List), Classes);
  }
  const json::Object *Map = Root.getAsObject();
  NNC_REQUIRE(Map, NoLabelsInJson);
  // Hugging Face's config.json.
  if (const json::Object *Inner = Map->getObject("id2label"))
    Map = Inner;
  LabelTable Table;
  for (const auto &[Key, Value] : *Map) {
    IndexedLine Row{0, Key.str()};
    if (auto Index = Value.getAsInteger(); Index && *Index >= 0) {
      Row.Index = *Index;
    } else {
      bool HasIndex = !StringRef(Key).getAsInteger(10, Row.Index);
      NNC_LET(Label, labelOfJson(HasIndex ? Value : nullptr));
      Row.Label = Label;
    }
    NNC_REQUIRE(Table.emplace(Row.Index, Row.Label).second,
                "has two labels with the index {}", Row.Index);
  }
  return fitTable(Table, Classes);
}

} // namespace

Expected<Labels> parseLabels(StringRef File, size_t Classes) {
  std::string Converted;
  if (ArrayRef<char> Bytes(File.data(), File.size());
      llvm::hasUTF16ByteOrderMark(Bytes)) {
    NNC_REQUIRE(llvm::convertUTF16ToUTF8String(Bytes, Converted),
                "is not valid UTF-16");
    File = Converted;
  }
  File.consume_front("\xEF\xBB\xBF");
  NNC_REQUIRE(
      !File.contains('\0'),
      "is not a text file in UTF-8, or in UTF-16 with a byte-order mark");
  if (looksLikeJson(File))
    return readJson(File, Classes);
  return readLines(File, Classes);
}

} // namespace nnc::tool
