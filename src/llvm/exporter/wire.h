// The records that ../facts/read.rs reads: a tag, a count of 32-bit words, and those words.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include <cstring>
#include <unistd.h>
#include <vector>

namespace regproof {
using namespace llvm;

// The order is that of `Reader::record` in ../facts/read.rs.
enum class Tag { Machine, Index, Register, Class, Part, Mask, Opcode, Form, Function, Symbol, Inst, Snapshot, Step, End, Done,
                 Convention };

constexpr uint32_t Absent = ~0u;

class Words {
public:
  std::vector<uint32_t> All;

  Words &operator<<(uint32_t Word) { return All.push_back(Word), *this; }
  Words &wide(uint64_t Value) { return *this << uint32_t(Value) << uint32_t(Value >> 32); }
  Words &list(ArrayRef<uint32_t> Items) {
    *this << Items.size();
    All.insert(All.end(), Items.begin(), Items.end());
    return *this;
  }
  Words &text(StringRef Text) {
    *this << Text.size();
    All.resize(All.size() + (Text.size() + 3) / 4);
    if (!Text.empty())
      memcpy(&*All.end() - (Text.size() + 3) / 4, Text.data(), Text.size());
    return *this;
  }
};

// A record is added once it is whole, so it follows the records of everything that it names.
class Wire {
public:
  // Takes standard output for itself. What LLVM prints there goes to standard error.
  Wire() : Descriptor(dup(STDOUT_FILENO)) { dup2(STDERR_FILENO, STDOUT_FILENO); }

  void add(Tag Kind, const Words &Record) { (Pending << uint32_t(Kind)).list(Record.All); }

  void flush() {
    auto *Bytes = reinterpret_cast<const char *>(Pending.All.data());
    for (ssize_t Left = 4 * Pending.All.size(), Written; Left > 0; Left -= Written, Bytes += Written)
      if ((Written = write(Descriptor, Bytes, Left)) < 0)
        _exit(1);
    Pending.All.clear();
  }

private:
  int Descriptor;
  Words Pending;
};

inline uint32_t bits(std::initializer_list<bool> Flags) {
  uint32_t All = 0, Next = 1;
  for (bool Flag : Flags)
    All |= Flag * Next, Next *= 2;
  return All;
}

} // namespace regproof
