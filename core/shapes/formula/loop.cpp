#include "core/shapes/formula/loop.hpp"

#include <algorithm>

#include "core/shapes/formula/fault_flag.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

class Lowering {
   public:
    Lowering(const Nest& nest, Axes domain) : nest_(nest), domain_(std::move(domain)) {
        loop_.dtype = nest.dtype;
        std::erase_if(domain_, [](const Axis& axis) { return axis.size == 1; });
        for (const Axis& axis : domain_) loop_.sizes.push_back(axis.size);
    }

    Loop run() {
        // It comes first, where a CPU waits for the loads anyway.
        if (nest_.fault >= 0) loop_.fault = import({nest_.fault}, {}, 0)[0].id;
        for (const auto& result : nest_.results) {
            Axes written_out = result.type.axes;
            std::erase_if(written_out,
                          [&](const Axis& axis) { return !contains(nest_.unrolled, axis.name); });
            for (Index entry = 0; entry < element_count(written_out); ++entry) {
                add_store(result, written_out, entry);
            }
        }
        merge_dimensions();
        return std::move(loop_);
    }

   private:
    Loop::Access access(int array, const Type& type, Index offset, const std::string& indexed,
                        const Axes& written_out, Index entry) const {
        const auto stride = [&](const Axis& axis) {
            return axis.name == indexed ? 0 : type.stride(axis.name);
        };
        for (const Axis& axis : written_out) {
            offset += entry % axis.size * stride(axis);
            entry /= axis.size;
        }
        Loop::Access result{array, type.dtype, offset, {}};
        for (const Axis& axis : domain_) result.strides.push_back(stride(axis));
        if (!indexed.empty()) {
            result.extent = type.axis(indexed).size;
            result.index_stride = type.stride(indexed);
        }
        return result;
    }

    Exprs import(const std::vector<int>& roots, const Axes& written_out, Index entry) {
        return loop_.formula.import(nest_.formula, roots, [&](int id) {
            const Instruction& leaf = nest_.formula[id];
            if (leaf.slot < 0) return Expr{};
            const bool table = leaf.op == Op::table;
            const auto load =
                access(nest_.first_input + leaf.slot, nest_.inputs[leaf.slot], nest_.input_offset,
                       table ? nest_.indexed.at(leaf.slot) : "", written_out, entry);
            const auto [known, added] =
                slots_.try_emplace({load.array, load.offset}, static_cast<int>(loop_.loads.size()));
            if (added) loop_.loads.push_back(load);
            return table ? loop_.formula.table(known->second) : loop_.formula.input(known->second);
        });
    }

    void add_store(const Nest::Result& result, const Axes& written_out, Index entry) {
        const bool scattered = result.index >= 0;
        std::vector<int> roots = {result.value};
        if (scattered) roots.push_back(result.index);
        const Exprs copies = import(roots, written_out, entry);
        loop_.stores.push_back(
            {access(result.output, result.type, result.offset, result.indexed, written_out, entry),
             copies[0].id, scattered ? copies[1].id : -1, result.add || scattered});
    }

    /// Two loops become one where every array runs on from the one into the other.
    void merge_dimensions() {
        std::vector<Loop::Access*> all;
        for (auto& load : loop_.loads) all.push_back(&load);
        for (auto& store : loop_.stores) all.push_back(&store.to);
        auto& sizes = loop_.sizes;
        const auto merge_one = [&] {
            for (Index inner = 0; inner < std::ssize(sizes); ++inner) {
                for (Index outer = 0; outer < std::ssize(sizes); ++outer) {
                    const auto continues = [&](const Loop::Access* access) {
                        return access->strides[outer] == access->strides[inner] * sizes[inner];
                    };
                    if (outer == inner || !std::ranges::all_of(all, continues)) continue;
                    sizes[inner] *= sizes[outer];
                    sizes.erase(sizes.begin() + outer);
                    for (auto* access : all) access->strides.erase(access->strides.begin() + outer);
                    return true;
                }
            }
            return false;
        };
        while (merge_one()) {
        }
    }

    const Nest& nest_;
    Axes domain_;
    Loop loop_;
    std::map<std::pair<int, Index>, int> slots_;
};

}  // namespace

Axes Nest::domain() const {
    Axes axes;
    for (const auto& result : results) align(axes, without(result.type.axes, {result.indexed}));
    for (int slot = 0; slot < std::ssize(inputs); ++slot) {
        // An input that the formula ignores still counts: a sum over its axes repeats the rest.
        const Axes& own = inputs[slot].axes;
        align(axes, indexed.contains(slot) ? without(own, {indexed.at(slot)}) : own);
    }
    return without(axes, unrolled);
}

std::unique_ptr<Call> prepare(const Nest& nest, Device device) {
    Axes domain = nest.domain();
    const bool empty = element_count(domain) == 0;
    auto sequence = std::make_unique<Sequence>(device);
    bool clears = false;
    for (const auto& result : nest.results) {
        if (result.index < 0 && (!empty || result.add)) continue;
        sequence->clear_first(result.output, result.type.bytes());
        clears = true;
    }
    if (empty) return sequence;
    Loop loop = Lowering(nest, std::move(domain)).run();
    const auto make = [&](const FaultFlag* fault_flag) {
        loop.fault_flag = fault_flag;
        return device == Device::cpu ? prepare_cpu(std::move(loop)) : prepare_gpu(loop);
    };
    auto call = nest.fault < 0 ? make(nullptr) : with_fault_flag(device, make);
    if (!clears) return call;
    sequence->append(std::move(call));
    return sequence;
}

std::vector<int> Loop::roots() const {
    std::vector<int> result;
    for (const Store& store : stores) {
        result.push_back(store.value);
        if (store.index >= 0) result.push_back(store.index);
    }
    if (fault >= 0) result.push_back(fault);
    return result;
}

bool Loop::summed(std::size_t dimension) const {
    return std::ranges::any_of(
        stores, [&](const Store& store) { return store.to.strides[dimension] == 0; });
}

bool Loop::sums(const Store& store) const { return std::ranges::count(store.to.strides, 0) > 0; }

bool Loop::scatters() const {
    return std::ranges::any_of(stores, [](const Store& store) { return store.index >= 0; });
}

double Loop::footprint(const Access& access) const {
    double count = 1;
    for (std::size_t d = 0; d < sizes.size(); ++d)
        count *= access.strides[d] ? static_cast<double>(sizes[d]) : 1;
    return count;
}

std::vector<const Loop::Access*> Loop::accesses() const {
    std::vector<const Access*> all;
    for (const Access& load : loads) all.push_back(&load);
    for (const Store& store : stores) all.push_back(&store.to);
    return all;
}

bool Sequence::can_overlap() const { return std::ranges::all_of(calls_, &Call::can_overlap); }

void Sequence::run(const void* const* inputs, void* const* outputs) {
    for (const auto& [output, bytes] : cleared_) {
        if (bytes > 0) fill_zero(device_, outputs[output], bytes);
    }
    for (const auto& call : calls_) call->run(inputs, outputs);
}

}  // namespace gna
