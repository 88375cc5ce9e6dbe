// System V calling convention: rsi holds the table of pointers and rdx the count. rcx is the offset
// in bytes, r8 its last value in a loop, and rax is scratch. In AVX-512, k1 is scratch and k2 marks
// the last elements.

#include "core/shapes/cpu/x86.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace gna::x86 {
namespace {

constexpr int rax = 0;
constexpr std::array pointer_registers = {7, 9, 10, 11};  // rdi, and r9 to r11

// The prefixes that VEX encodes in two bits.
constexpr int no_prefix = 0;
constexpr int prefix_66 = 1;
constexpr int prefix_f3 = 2;
constexpr int prefix_f2 = 3;

constexpr int load_code = 0x110;
constexpr int store_code = 0x111;

// The masking that EVEX encodes in its last byte.
constexpr int k1 = 1;
constexpr int k2 = 2;
constexpr int zeroing = 0x80;

Operand vector(int index) { return {Operand::Kind::vector, index}; }

}  // namespace

Assembler::Assembler(DType dtype, bool avx512, Index length, std::vector<int> hot)
    : narrow_(dtype == DType::float32),
      avx512_(avx512),
      remainder_(static_cast<int>(length % lanes())),
      hot_(std::move(hot)) {
    emit({0xF3, 0x0F, 0x1E, 0xFA});  // endbr64
    emit({0x55, 0x48, 0x89, 0xE5});  // push rbp; mov rbp, rsp
    emit({0x48, 0x81, 0xEC});        // sub rsp, frame
    frame_at_ = bytes_.size();
    emit32(0);
    emit({0x48, 0x83, 0xE4, 0xC0});             // and rsp, -64
    emit({0x48, 0xC1, 0xE2, narrow_ ? 2 : 3});  // shl rdx: now in bytes
    emit({0x31, 0xC9});                         // xor ecx, ecx
    if (avx512_) {
        emit({0xB8});  // mov eax, bits
        emit32((1U << remainder_) - 1);
        emit({0xC5, 0xF8, 0x92, 0xD0});  // kmovw k2, eax
    }
    hot_.resize(std::min(hot_.size(), pointer_registers.size()));
    for (std::size_t k = 0; k < hot_.size(); ++k) fetch_pointer(pointer_registers[k], hot_[k]);
}

void Assembler::emit(std::initializer_list<int> bytes) {
    for (const int byte : bytes) bytes_.push_back(static_cast<std::uint8_t>(byte));
}

void Assembler::emit32(std::uint32_t value) {
    bytes_.resize(bytes_.size() + sizeof value);
    patch32(bytes_.size() - sizeof value, value);
}

void Assembler::patch32(std::size_t at, std::size_t value) {
    const auto low = static_cast<std::uint32_t>(value);
    std::memcpy(&bytes_[at], &low, sizeof low);
}

void Assembler::fetch_pointer(int general, int pointer) {
    emit({general < 8 ? 0x48 : 0x4C, 0x8B, 0x86 | (general & 7) << 3});  // mov general, [rsi + ...]
    emit32(8 * pointer);
}

/// The operand's register, or the one that holds its tile's pointer.
int Assembler::base_of(Operand operand) {
    if (operand.kind == Operand::Kind::vector) return operand.index;
    if (operand.kind == Operand::Kind::slot) return rax;
    const auto held = std::ranges::find(hot_, operand.index);
    if (held != hot_.end()) return pointer_registers[held - hot_.begin()];
    fetch_pointer(rax, operand.index);
    return rax;
}

/// What follows an opcode. A displacement of one byte counts in this `unit`.
void Assembler::address(int reg, int base, Operand operand, int unit) {
    const int field = (reg & 7) << 3;
    if (operand.kind == Operand::Kind::vector) return emit({0xC0 | field | (base & 7)});
    if (operand.kind == Operand::Kind::tile)  // [base + rcx + ...]
        return emit({0x44 | field, 0x08 | (base & 7), vector_bytes() * operand.copy / unit});
    const int offset = vector_bytes() * operand.index;  // [rsp + ...]
    if (offset / unit < 128) return emit({0x44 | field, 0x24, offset / unit});
    emit({0x84 | field, 0x24});
    emit32(offset);
}

void Assembler::vex(int code, int prefix, bool wide, int reg, int a, Operand b) {
    const int base = base_of(b);
    const int whole_register = prefix >= prefix_f3 ? 0 : 4;
    emit({0xC4, (reg < 8 ? 0x80 : 0) | 0x40 | (base < 8 ? 0x20 : 0) | code >> 8,
          (wide ? 0x80 : 0) | (~a & 15) << 3 | whole_register | prefix, code & 0xFF});
    address(reg, base, b, 1);
}

void Assembler::evex(int code, int prefix, int reg, int a, Operand b, int masking) {
    const int base = base_of(b);
    emit({0x62, (~reg & 8) << 4 | (~base & 24) << 2 | (~reg & 16) | code >> 8,
          (narrow_ ? 0 : 0x80) | (~a & 15) << 3 | 4 | prefix, 0x40 | (~a & 16) >> 1 | masking,
          code & 0xFF});
    address(reg, base, b, vector_bytes());
}

/// Repeats the number in rax throughout a slot.
void Assembler::spread(int slot) {
    if (avx512_) {
        evex(0x27C, prefix_66, 0, 0, vector(rax));  // vpbroadcast
    } else {
        emit({0xC4, 0xE1, 0xF9, 0x6E, 0xC0});                             // vmovq xmm0, rax
        vex(narrow_ ? 0x218 : 0x219, prefix_66, false, 0, 0, vector(0));  // vbroadcast
    }
    store({Operand::Kind::slot, slot}, 0);
}

void Assembler::fill_slot_from(int slot, int pointer) {
    fetch_pointer(rax, pointer);
    emit({narrow_ ? 0x40 : 0x48, 0x8B, 0x00});  // mov eax or rax, [rax]
    spread(slot);
}

void Assembler::fill_slot(int slot, double value) {
    const std::uint64_t bits = narrow_ ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                       : std::bit_cast<std::uint64_t>(value);
    emit({0x48, 0xB8});  // mov rax, bits
    emit32(static_cast<std::uint32_t>(bits));
    emit32(static_cast<std::uint32_t>(bits >> 32));
    spread(slot);
}

void Assembler::loop(int vectors, const std::function<void()>& body) {
    const int elements = vectors > 0 ? vectors * lanes() : avx512_ ? remainder_ : 1;
    const auto stride = static_cast<std::uint32_t>(elements * element_bytes());
    emit({0x49, 0x89, 0xD0, 0x49, 0x81, 0xE8});  // mov r8, rdx; sub r8, stride
    emit32(stride);
    emit({0xE9});  // jmp to the comparison
    emit32(0);
    const std::size_t start = bytes_.size();
    last_elements_ = vectors == 0;
    body();
    emit({0x48, 0x81, 0xC1});  // add rcx, stride
    emit32(stride);
    patch32(start - 4, bytes_.size() - start);
    emit({0x4C, 0x39, 0xC1, 0x0F, 0x8E});  // cmp rcx, r8; jle start
    emit32(static_cast<std::uint32_t>(start - (bytes_.size() + 4)));
}

void Assembler::store_total(int pointer, int first_slot, int last_slot, bool add) {
    const Operand last{Operand::Kind::slot, last_slot};
    load(0, {Operand::Kind::slot, first_slot});
    for (int slot = first_slot + 1; slot < last_slot; ++slot)
        operate(Code::add, 0, 0, {Operand::Kind::slot, slot});
    if (avx512_) {
        evex(static_cast<int>(Code::add), prefix_66, 0, 0, last, k2);
        evex(0x323, prefix_66, 1, 0, vector(0));  // vshuff64x2: the halves swapped
        emit({0x4E});
        operate(Code::add, 0, 0, vector(1));
    }
    vex(0x306, prefix_66, false, 1, 0, vector(0));  // vperm2f128: the same within 32 bytes
    emit({1});
    operate(Code::add, 0, 0, vector(1));
    vex(0x17C, prefix_66, false, 0, 0, vector(0));  // vhaddpd
    if (!avx512_) operate(Code::add, 0, 0, last);
    fetch_pointer(rax, pointer);
    if (add) emit({0xC5, 0xFB, 0x58, 0x00});  // vaddsd xmm0, xmm0, [rax]
    emit({0xC5, 0xFB, 0x11, 0x00});           // vmovsd [rax], xmm0
}

void Assembler::move(int code, int reg, Operand memory) {
    const bool partly = last_elements_ && memory.kind == Operand::Kind::tile;
    if (avx512_) {
        const int masking = code == load_code ? k2 | zeroing : k2;
        return evex(code, narrow_ ? no_prefix : prefix_66, reg, 0, memory, partly ? masking : 0);
    }
    const int one_element = narrow_ ? prefix_f3 : prefix_f2;
    vex(code, partly ? one_element : no_prefix, false, reg, 0, memory);
}

void Assembler::load(int to, Operand from) { move(load_code, to, from); }

void Assembler::store(Operand to, int from) { move(store_code, from, to); }

// The three maps tell float64 from float32 in three ways: by a prefix, a bit, and the next opcode.
void Assembler::operate(Code code, int to, int a, Operand b, std::optional<int> immediate) {
    const int map = static_cast<int>(code) >> 8;
    const int number = static_cast<int>(code) + (map == 3 && !narrow_ ? 1 : 0);
    const int prefix = map == 1 && narrow_ ? no_prefix : prefix_66;
    const bool into_mask = avx512_ && code == Code::compare;
    avx512_ ? evex(number, prefix, into_mask ? k1 : to, a, b)
            : vex(number, prefix, map == 2 && !narrow_, to, a, b);
    if (immediate) emit({*immediate});
    if (into_mask) evex(0x238, prefix_f3, to, 0, vector(k1));  // vpmovm2q
}

void Assembler::blend(int to, int a, Operand b, int chosen) {
    if (!avx512_) return operate(Code::blend, to, a, b, chosen << 4);
    evex(0x239, prefix_f3, k1, 0, vector(chosen));  // vpmovq2m
    evex(0x265, prefix_66, to, a, b, k1);           // vblendmpd
}

std::shared_ptr<void> Assembler::finish(int slots) {
    patch32(frame_at_, static_cast<std::size_t>(slots) * vector_bytes());
    emit({0xC5, 0xF8, 0x77, 0xC9, 0xC3});  // vzeroupper; leave; ret
    const std::size_t size = bytes_.size();
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    std::shared_ptr<void> code(memory, [size](void* mapped) { munmap(mapped, size); });
    std::memcpy(memory, bytes_.data(), size);
    return mprotect(memory, size, PROT_READ | PROT_EXEC) == 0 ? code : nullptr;
}

}  // namespace gna::x86
