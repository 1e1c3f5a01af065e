//===- FlatBufferMutator.cpp - Mutates FlatBuffers by their schema --------===//
//
// A changed byte rarely gets past the verifier, and can neither set a field
// that was left out nor resize a vector. So the buffer is read into a tree,
// which is changed and written again.
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

#include <flatbuffers/reflection.h>

namespace nnc::fuzz {
namespace {

using flatbuffers::Table;
using reflection::BaseType;
using reflection::Object;

/// One field of a table, which may be absent.
struct Field {
  const reflection::Field *Definition;
  bool IsPresent = false;
  /// A scalar, a struct, a string, or a vector of scalars or structs.
  std::vector<uint8_t> Bytes = {};
  /// A table, a union's table, or a vector of tables.
  std::vector<std::vector<Field>> Tables = {};
  std::vector<std::string> Strings = {};

  bool is(BaseType Kind) const { return type().base_type() == Kind; }
  const reflection::Type &type() const { return *Definition->type(); }
  /// Its own kind, or that of its elements.
  BaseType element() const {
    return is(reflection::Vector) ? type().element() : type().base_type();
  }
};
using Fields = std::vector<Field>;

/// Converts between FlatBuffers of one schema and trees of fields.
class Codec {
public:
  explicit Codec(const uint8_t *Bytes)
      : Schema(*reflection::GetSchema(Bytes)) {}

  Fields read(const uint8_t *Buffer) const {
    return read(*Schema.root_table(), flatbuffers::GetAnyRoot(Buffer));
  }

  flatbuffers::DetachedBuffer write(const Fields &Root) {
    const char *Identifier = Schema.file_ident()->c_str();
    Builder.Finish(writeTable(Root), *Identifier ? Identifier : nullptr);
    return Builder.Release();
  }

  /// Without \p Stored, all fields are absent.
  Fields read(const Object &Kind, const Table *Stored) const {
    Fields All;
    for (const reflection::Field *Definition : *Kind.fields())
      if (!Definition->deprecated())
        All.push_back({Definition});
    // A union's tag comes just before it.
    llvm::sort(All, [](const Field &A, const Field &B) {
      return A.Definition->id() < B.Definition->id();
    });
    for (Field &F : All)
      if (Stored && Stored->CheckField(F.Definition->offset()))
        readField(F, *Stored);
    return All;
  }

  /// The kind of the tables that \p F holds, if any.
  const Object *tableOf(const Field &F) const {
    if (!F.is(reflection::Union))
      return objectOf(F) && !objectOf(F)->is_struct() ? objectOf(F) : nullptr;
    const Field &Tag = (&F)[-1];
    const auto *Member =
        enumOf(F)->values()->LookupByKey(Tag.IsPresent ? Tag.Bytes[0] : 0);
    return Member && Member->value()
               ? Schema.objects()->Get(Member->union_type()->index())
               : nullptr;
  }

  /// Null unless \p F is of an enum or a union.
  const reflection::Enum *enumOf(const Field &F) const {
    return objectOf(F) || F.type().index() < 0
               ? nullptr
               : Schema.enums()->Get(F.type().index());
  }

  /// The size of a scalar or struct, or of a vector's or string's element.
  size_t widthOf(const Field &F) const {
    if (objectOf(F))
      return objectOf(F)->bytesize();
    return F.is(reflection::String) ? 1 : flatbuffers::GetTypeSize(F.element());
  }

private:
  const Object *objectOf(const Field &F) const {
    return F.element() == reflection::Obj
               ? Schema.objects()->Get(F.type().index())
               : nullptr;
  }

  bool isInline(const Field &F) const {
    return flatbuffers::IsScalar(F.type().base_type()) ||
           (F.is(reflection::Obj) && !tableOf(F));
  }

  void readField(Field &F, const Table &Stored) const {
    using flatbuffers::Offset;
    using flatbuffers::Vector;
    auto Slot = F.Definition->offset();
    const Object *Kind = tableOf(F);
    F.IsPresent = Kind || !F.is(reflection::Union);
    if (!F.IsPresent)
      return;
    if (isInline(F)) {
      const uint8_t *Start = Stored.GetAddressOf(Slot);
      F.Bytes.assign(Start, Start + widthOf(F));
    } else if (Kind && !F.is(reflection::Vector)) {
      F.Tables = {read(*Kind, Stored.GetPointer<const Table *>(Slot))};
    } else if (Kind) {
      for (const Table *T :
           *Stored.GetPointer<const Vector<Offset<Table>> *>(Slot))
        F.Tables.push_back(read(*Kind, T));
    } else if (F.is(reflection::Vector) && F.element() == reflection::String) {
      for (const flatbuffers::String *Text :
           *Stored.GetPointer<const Vector<Offset<flatbuffers::String>> *>(
               Slot))
        F.Strings.push_back(Text->str());
    } else {
      const auto *Items = Stored.GetPointer<const Vector<uint8_t> *>(Slot);
      F.Bytes.assign(Items->Data(), Items->Data() + Items->size() * widthOf(F));
    }
  }

  flatbuffers::uoffset_t writeOutOfLine(const Field &F) {
    std::vector<flatbuffers::Offset<Table>> Offsets;
    for (const Fields &Inner : F.Tables)
      Offsets.push_back(writeTable(Inner));
    if (tableOf(F))
      return F.is(reflection::Vector) ? Builder.CreateVector(Offsets).o
                                      : Offsets[0].o;
    if (F.is(reflection::String))
      return Builder.CreateString(std::string(F.Bytes.begin(), F.Bytes.end()))
          .o;
    if (F.element() == reflection::String)
      return Builder.CreateVectorOfStrings(F.Strings).o;
    size_t Count = F.Bytes.size() / widthOf(F);
    Builder.PreAlign(F.Bytes.size(), sizeof(int64_t));
    Builder.StartVector(Count, widthOf(F));
    Builder.PushBytes(F.Bytes.data(), F.Bytes.size());
    return Builder.EndVector(Count);
  }

  flatbuffers::Offset<Table> writeTable(const Fields &All) {
    std::vector<flatbuffers::Offset<void>> Offsets;
    for (const Field &F : All)
      Offsets.emplace_back(F.IsPresent && !isInline(F) ? writeOutOfLine(F) : 0);
    flatbuffers::uoffset_t Start = Builder.StartTable();
    for (auto [F, Offset] : llvm::zip(All, Offsets)) {
      Builder.AddOffset(F.Definition->offset(), Offset);
      if (F.IsPresent && isInline(F)) {
        Builder.Align(objectOf(F) ? objectOf(F)->minalign() : widthOf(F));
        Builder.PushBytes(F.Bytes.data(), F.Bytes.size());
        Builder.TrackField(F.Definition->offset(), Builder.GetSize());
      }
    }
    return Builder.EndTable(Start);
  }

  const reflection::Schema &Schema;
  flatbuffers::FlatBufferBuilder Builder;
};

class TreeMutator : Dice {
public:
  TreeMutator(const Codec &Format, Fields &Root, unsigned Seed)
      : Dice(Seed), Format(Format) {
    collect(Root);
  }

  void run() {
    Field *F = among(All);
    // Most of what is absent, and most text, makes no difference.
    for (int Tries = 0; Tries < 2; ++Tries)
      if (!F->IsPresent || F->is(reflection::String))
        F = among(All);
    if (F->is(reflection::UType))
      retag(*F);
    else if (!F->IsPresent || oneIn(16))
      toggle(*F);
    else if (Format.tableOf(*F))
      changeTables(*F);
    else if (F->is(reflection::String) ||
             (F->is(reflection::Vector) && oneIn(3)))
      resize(*F);
    else
      changeNumber(*F);
  }

private:
  void collect(Fields &Table) {
    for (Field &F : Table) {
      All.push_back(&F);
      for (Fields &Inner : F.Tables)
        collect(Inner);
    }
  }

  /// Gives a union another kind. Fields that are alike keep their values.
  void retag(Field &Tag) {
    Field &Member = (&Tag)[1];
    Tag.IsPresent = true;
    Tag.Bytes = {uint8_t(otherMember(*Format.enumOf(Tag)))};
    Fields Old = Member.Tables.empty() ? Fields() : Member.Tables[0];
    Member = {Member.Definition};
    toggle(Member);
    for (Fields &New : Member.Tables)
      for (auto [To, From] : llvm::zip(New, Old))
        if (To.type().base_type() == From.type().base_type() &&
            To.element() == From.element() &&
            To.type().index() == From.type().index())
          To = {To.Definition, From.IsPresent, From.Bytes, From.Tables,
                From.Strings};
  }

  void toggle(Field &F) {
    const Object *Kind = Format.tableOf(F);
    F = {F.Definition, !F.IsPresent && (Kind || !F.is(reflection::Union))};
    if (F.IsPresent && Kind) {
      F.Tables = {Format.read(*Kind, nullptr)};
    } else if (F.IsPresent && F.element() != reflection::String) {
      F.Bytes.resize(Format.widthOf(F));
      changeNumber(F);
    }
  }

  void changeTables(Field &F) {
    if (!F.is(reflection::Vector) || F.Tables.empty())
      return toggle(F);
    auto At = F.Tables.begin() + below(F.Tables.size());
    if (oneIn(3))
      F.Tables.erase(At);
    else if (oneIn(2))
      F.Tables.push_back(among(F.Tables));
    else
      std::swap(*At, F.Tables[below(F.Tables.size())]);
  }

  void resize(Field &F) {
    size_t Width = Format.widthOf(F);
    auto At = F.Bytes.begin() + below(F.Bytes.size() / Width) * Width;
    std::vector<uint8_t> Item(At, F.Bytes.empty() ? At : At + Width);
    if (F.Bytes.empty() || oneIn(8))
      F.Bytes.resize(oneIn(2) ? 0 : std::max(Width, 2 * F.Bytes.size()));
    else if (oneIn(2))
      F.Bytes.erase(At, At + Width);
    else
      F.Bytes.insert(At, Item.begin(), Item.end());
  }

  int64_t otherMember(const reflection::Enum &Choices) {
    return Choices.values()->Get(below(Choices.values()->size()))->value();
  }

  uint64_t otherNumber(const Field &F, uint64_t Old) {
    if (Format.enumOf(F) && !oneIn(8))
      return otherMember(*Format.enumOf(F));
    // Raw bytes are a tensor's contents, of any type.
    if (F.element() == reflection::Float ||
        (F.element() == reflection::UByte && oneIn(4)))
      return llvm::bit_cast<uint32_t>(
          float(real(llvm::bit_cast<float>(uint32_t(Old)))));
    return integer(int64_t(Old));
  }

  /// Changes one number, or its equals in all such fields: shapes and types
  /// then still agree.
  void changeNumber(Field &F) {
    size_t Width = Format.widthOf(F);
    if (Width > 8 || F.element() == reflection::Obj ||
        (Width == 1 && F.Bytes.size() >= 4))
      Width = 4;
    if (F.Bytes.size() < Width)
      return;
    uint8_t *At = &F.Bytes[below(F.Bytes.size() / Width) * Width];
    uint64_t Old = 0;
    std::memcpy(&Old, At, Width);
    uint64_t New = otherNumber(F, Old);
    std::memcpy(At, &New, Width);
    if (oneIn(2))
      return;
    for (Field *Other : All)
      for (size_t I = 0; Other->Definition == F.Definition &&
                         I + Width <= Other->Bytes.size();
           I += Width)
        if (std::memcmp(&Other->Bytes[I], &Old, Width) == 0)
          std::memcpy(&Other->Bytes[I], &New, Width);
  }

  const Codec &Format;
  std::vector<Field *> All;
};

} // namespace

size_t mutateFlatBuffer(const uint8_t *Schema, uint8_t *Data, size_t Size,
                        size_t MaxSize, unsigned Seed) {
  Codec Format(Schema);
  Fields Root = Format.read(Data);
  TreeMutator(Format, Root, Seed).run();
  flatbuffers::DetachedBuffer Changed = Format.write(Root);
  if (Changed.size() > MaxSize)
    return LLVMFuzzerMutate(Data, Size, MaxSize);
  std::copy_n(Changed.data(), Changed.size(), Data);
  return Changed.size();
}

} // namespace nnc::fuzz
