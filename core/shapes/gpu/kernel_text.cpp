#include "core/shapes/gpu/kernel_text.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/shapes/machine.hpp"
#include "cugna/kernel.hpp"

namespace gna {
namespace {

constexpr const char* sine_source =
    "#define GNA_UNROLL _Pragma(\"unroll\")\n"
#include "core/shapes/formula/sine.device.hpp.inc"
    R"(
__forceinline__ int order_of(double x) { return __double2hiint(x) & 0x7fffffff; }
__forceinline__ float order_of(float x) { return fabsf(x); }
using Order = decltype(order_of(T()));
template <bool cosine> __noinline__ T far_wave(T x) { return cosine ? cos(x) : sin(x); }
template <bool cosine> __forceinline__ T wave(T x) {
    const T y = gna::sine::near<cosine>(x);
    return __builtin_expect(fabs(x) > gna::sine::Constants<T>::limit, 0) ? far_wave<cosine>(x) : y;
}
)";

/// For each sine the cosine of the same angle, if that is needed too, and the other way round.
std::map<int, int> paired_waves(const Formula& formula, const std::vector<bool>& needed) {
    std::map<int, int> by_angle;
    std::map<int, int> partners;
    for (int id = 0; id < formula.size(); ++id) {
        if (!needed[id] || (formula[id].op != Op::sin && formula[id].op != Op::cos)) continue;
        const auto [first, added] = by_angle.try_emplace(formula[id].operands[0], id);
        if (added) continue;
        partners[id] = first->second;
        partners[first->second] = id;
    }
    return partners;
}

bool needs_wide_positions(const Loop& loop) {
    double elements = 1;
    for (const Index size : loop.sizes) elements *= static_cast<double>(size);
    for (const auto* access : loop.accesses()) {
        double reach = static_cast<double>(access->extent * access->index_stride);
        for (std::size_t d = 0; d < loop.sizes.size(); ++d) {
            reach += static_cast<double>((loop.sizes[d] - 1) * access->strides[d]);
        }
        elements = std::max(elements, reach);
    }
    return elements >= 2e9;
}

}  // namespace

bool has_sines(const Loop& loop) {
    const auto needed = loop.formula.needed(loop.roots());
    for (int id = 0; id < loop.formula.size(); ++id) {
        if (needed[id] && (loop.formula[id].op == Op::sin || loop.formula[id].op == Op::cos))
            return true;
    }
    return false;
}

Dimensions::Dimensions(const Loop& loop) {
    const auto accesses = loop.accesses();
    const Loop::Access& largest = **std::ranges::max_element(
        accesses, {}, [&](const Loop::Access* access) { return loop.footprint(*access); });
    for (std::size_t d = 0; d < loop.sizes.size(); ++d) {
        (loop.summed(d) ? summed : kept).push_back(d);
        (loop.summed(d) ? terms : units) *= loop.sizes[d];
    }
    std::ranges::sort(kept, {}, [&](std::size_t d) { return loop.stores[0].to.strides[d]; });
    std::ranges::sort(summed, {}, [&](std::size_t d) {
        return largest.strides[d] ? largest.strides[d] : std::numeric_limits<Index>::max();
    });
    terms_adjacent = !summed.empty() && largest.strides[summed[0]] == 1 &&
                     loop.sizes[summed[0]] >= machine::kernels::adjacent_terms;
    if (terms_adjacent || kept.empty() || loop.sizes[kept[0]] < machine::kernels::reordered_units)
        return;

    // What the threads of a warp load side by side is best used again soon, while it is cached.
    const auto reuse = [&](std::size_t d) {
        double elements = 0;
        for (const Loop::Access& load : loop.loads)
            elements += load.strides[kept[0]] && !load.strides[d] ? loop.footprint(load) : 0;
        return elements < machine::kernels::reused_elements ? 0 : elements;
    };
    std::ranges::stable_sort(kept.begin() + 1, kept.end(), std::greater(), reuse);
    std::ranges::stable_sort(summed, std::greater(), reuse);
}

KernelText::KernelText(const Loop& loop) : loop_(loop), wide_(needs_wide_positions(loop)) {}

std::string KernelText::size(Index value) {
    if (wide_) return text(value, "u");
    sizes_.push_back(static_cast<std::uint32_t>(value));
    return text("numbers.sizes[", sizes_.size() - 1, "]");
}

// With 2^(s - 1) < d <= 2^s and m = floor(2^(31 + s) / d) + 1, n / d is n m / 2^(31 + s) for every
// n < 2^31 (Granlund and Montgomery 1994).
std::string KernelText::quotient(const std::string& flat, Index divisor) {
    if (wide_) return text("(", flat, " / ", divisor, "u)");
    const auto shift = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(divisor - 1)));
    const std::string factor = size((Index{1} << (31 + shift)) / divisor + 1);
    return text("(__umulhi(2 * ", flat, ", ", factor, ") >> ", size(shift), ")");
}

// Arrays with one stride share its argument, and so the compiler shares their positions.
std::string KernelText::stride(std::size_t dimension, Index value) {
    if (value == 1) return "1u";
    std::string& known = strides_[{dimension, value}];
    return known.empty() ? known = size(value) : known;
}

std::string KernelText::position(const Loop::Access& access) {
    std::string sum = "I(0)";
    for (std::size_t d = 0; d < loop_.sizes.size(); ++d) {
        if (access.strides[d]) sum += text(" + i", d, " * ", stride(d, access.strides[d]));
    }
    return sum;
}

void KernelText::split_index(const char* flat, const std::vector<std::size_t>& dimensions) {
    std::string rest = flat;
    for (const std::size_t d : dimensions) {
        if (d == dimensions.back()) return line("const I i", d, " = ", rest, ";");
        // No batch is summed over, and these run in inner loops.
        const Index count = loop_.sizes[d];
        const bool known = loop_.summed(d);
        const std::string above = text("above", d);
        line("const I ", above, " = ",
             known ? text(rest, " / ", count, "u") : quotient(rest, count), ";");
        line("const I i", d, " = ", rest, " - ", above, " * ",
             known ? text(count, "u") : size(count), ";");
        rest = above;
    }
}

std::string KernelText::lookup(int id) {
    const auto [table, key, none] = loop_.formula[id].operands;
    const int slot = loop_.formula[table].slot;
    const Loop::Access& load = loop_.loads[slot];
    const std::string start = position(load);
    const std::string apart = index_stride(load);
    const auto entry = [&](const std::string& index) {
        return text("in", slot, "[", start, " + I(", index, ") * ", apart, "]");
    };
    if (loop_.formula[id].op == Op::gather) {
        return text("v", id, " = v", key, " >= 0 && v", key, " < T(", load.extent, ") ? T(",
                    entry(text("v", key)), ") : T(0);");
    }
    return text("I first = 0; for (I count = ", load.extent - 1,
                "u; count > 1; count -= count / 2) if (", entry("first + count / 2"), " <= v", key,
                ") first += count / 2; v", id, " = T(first);");
}

std::string KernelText::load(int slot) {
    return places_.contains(slot) ? places_.at(slot)
                                  : text("in", slot, "[", position(loop_.loads[slot]), "]");
}

void KernelText::load_ahead(Index items, const std::function<void()>& place_item) {
    std::vector<int> slots;
    for (int id = 0; id < loop_.formula.size(); ++id) {
        if (loop_.formula[id].op == Op::input) slots.push_back(loop_.formula[id].slot);
    }
    for (const int slot : slots) line("T ahead", slot, "[", items, "];");
    line("#pragma unroll\nfor (I item = 0; item < ", items, "; ++item) {");
    place_item();
    for (const int slot : slots) line("ahead", slot, "[item] = ", load(slot), ";");
    line("}");
    for (const int slot : slots) places_[slot] = text("ahead", slot, "[item]");
}

void KernelText::compute_and_store(bool near) {
    const Formula& formula = loop_.formula;
    const auto needed = formula.needed(loop_.roots());
    std::ostringstream code;
    code.imbue(std::locale::classic());
    for (int id = 0; id < formula.size(); ++id) {
        if (needed[id] && formula[id].op != Op::table) code << "T v" << id << ";\n";
    }
    const std::map<int, int> partners = near && loop_.dtype == DType::float64
                                            ? paired_waves(formula, needed)
                                            : std::map<int, int>();
    for (int id = 0; id < formula.size(); ++id) {
        const auto& [op, operands, slot, number] = formula[id];
        const int partner = partners.contains(id) ? partners.at(id) : id;
        if (!needed[id] || op == Op::table || partner < id) continue;
        code << "{ ";
        if (op == Op::number) {
            code << "v" << id << " = numbers.at[" << numbers_.size() << "].value;";
            numbers_.push_back(number);
        } else if (op == Op::input) {
            code << "v" << id << " = " << load(slot) << ";";
        } else if (op == Op::gather || op == Op::search) {
            code << lookup(id);
        } else if (op == Op::sin || op == Op::cos) {
            if (near) code << "widest = max(widest, order_of(v" << operands[0] << ")); ";
            if (partner != id) {
                code << "gna::sine::near_both(v" << operands[0] << ", v"
                     << (op == Op::sin ? id : partner) << ", v" << (op == Op::sin ? partner : id)
                     << ");";
            } else {
                code << "v" << id << (near ? " = gna::sine::near<" : " = wave<") << (op == Op::cos)
                     << ">(v" << operands[0] << ");";
            }
        } else {
            for (int k = 0; k < info(op).operands; ++k)
                code << "const T "
                     << "abc"[k] << " = v" << operands[k] << "; ";
            code << "v" << id << " = " << info(op).code << ";";
        }
        code << " }\n";
    }
    body_ += code.str();
    if (loop_.fault >= 0) line("faulty |= v", loop_.fault, " != T(0);");
    for (std::size_t k = 0; k < loop_.stores.size(); ++k) {
        const Loop::Store& store = loop_.stores[k];
        if (loop_.sums(store) || store.index >= 0) continue;
        line("out", k, "[", position(store.to), "] ", store.add ? "+=" : "=", " v", store.value,
             ";");
    }
}

std::string KernelText::function() const {
    std::string code = text("using T = ", cuda_type_name(loop_.dtype),
                            ";\nusing I = ", wide_ ? "unsigned long long" : "unsigned",
                            ";\nstruct Numbers { struct alignas(8) { T value; } at[",
                            std::max<std::size_t>(numbers_.size(), 1), "]; unsigned sizes[",
                            std::max<std::size_t>(sizes_.size(), 1), "]; };\n",
                            has_sines(loop_) ? sine_source : "", "__forceinline__ void work(\n");
    for (std::size_t k = 0; k < loop_.loads.size(); ++k)
        code +=
            text("    const ", cuda_type_name(loop_.loads[k].dtype), "* __restrict__ in", k, ",\n");
    for (std::size_t k = 0; k < loop_.stores.size(); ++k)
        code += text("    T* __restrict__ out", k, ",\n");
    if (loop_.fault >= 0) code += "    bool& faulty,\n";
    return code + "    const Numbers& numbers, const unsigned block) {\n" + body_ + "}\n";
}

}  // namespace gna
