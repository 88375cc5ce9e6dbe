#include "core/shapes/arrays/blocks.hpp"

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/gpu/launch.hpp"

namespace gna {
namespace {

Axes axes_of(const Block& block) {
    Axes axes;
    for (const Run& run : block) align(axes, run.axes);
    return axes;
}

/// A block as it lies in the memory of the whole, and its offset there.
std::pair<Type, Index> placed(const Type& whole, const Block& block, const Names& divided) {
    Type type;
    type.dtype = whole.dtype;
    type.axes = without(whole.axes, divided);
    for (const Axis& axis : type.axes) type.strides.push_back(whole.stride(axis.name));
    Index offset = 0;
    for (std::size_t k = 0; k < divided.size(); ++k) {
        Index stride = whole.stride(divided[k]);
        offset += stride * block[k].offset;
        for (auto axis = block[k].axes.rbegin(); axis != block[k].axes.rend(); ++axis) {
            type.axes.push_back(*axis);
            type.strides.push_back(stride);
            stride *= axis->size;
        }
    }
    return {type, offset};
}

class Assemble : public Transformation {
   public:
    Assemble(std::vector<Block> blocks, Axes divided)
        : Transformation("Assemble", numbered("piece", blocks.size())),
          blocks_(std::move(blocks)),
          divided_(std::move(divided)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Axes axes;
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            align(axes, without(inputs[k].axes, names_of(axes_of(blocks_[k]))));
        }
        axes.insert(axes.end(), divided_.begin(), divided_.end());
        return {readable(inputs, precision), {Type(precision, axes)}};
    }

    bool takes_any_layout(const Signature& /*signature*/) const override { return true; }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        const Type& whole = signature.outputs[0];
        auto sequence = std::make_unique<Sequence>(function.device);
        const auto [apart, complete] = coverage();
        if (!apart || !complete) sequence->clear_first(0, whole.bytes());
        std::vector<std::unique_ptr<Call>> calls;
        for (int k = 0; k < std::ssize(blocks_); ++k) {
            const auto [type, offset] = placed(whole, blocks_[k], names_of(divided_));
            if (type.size() == 0) continue;
            Nest nest{.dtype = whole.dtype, .inputs = {signature.inputs[k]}, .first_input = k};
            nest.results.push_back({nest.formula.input(0).id, 0, type, offset, !apart});
            calls.push_back(gna::prepare(nest, function.device));
        }
        if (apart) {
            sequence->append(overlapping(std::move(calls)));
        } else {
            for (auto& call : calls) sequence->append(std::move(call));
        }
        return sequence;
    }

    bool passes(const std::string& axis) const override {
        return !find(divided_, axis) && std::ranges::none_of(blocks_, [&](const Block& block) {
            return find(axes_of(block), axis) != nullptr;
        });
    }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{broadcast(assemble(node.seeds, blocks_, divided_), node.outputs[0])};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        Outputs adjoints(blocks_.size());
        for (std::size_t k = 0; k < blocks_.size(); ++k) {
            if (!node.wanted[k]) continue;
            adjoints[k] = sum_to({extract(node.seeds[0], blocks_[k], names_of(divided_))},
                                 node.inputs[k], node.kept);
        }
        return adjoints;
    }

    const std::vector<Block>& blocks() const { return blocks_; }
    const Axes& divided() const { return divided_; }

    Output alone(std::size_t k, const Output& x) const {
        return assemble({x}, {blocks_[k]}, divided_);
    }

   private:
    /// Whether the blocks are known not to overlap, and to leave no gap.
    std::pair<bool, bool> coverage() const {
        if (divided_.size() != 1) return {false, false};
        std::vector<std::pair<Index, Index>> stretches;
        for (const Block& block : blocks_)
            stretches.emplace_back(block[0].offset, element_count(block[0].axes));
        std::ranges::sort(stretches);
        Index end = 0;
        Index covered = 0;
        for (const auto& [offset, size] : stretches) {
            if (offset < end) return {false, false};
            end = offset + size;
            covered += size;
        }
        return {true, covered == divided_[0].size};
    }

    std::vector<Block> blocks_;
    Axes divided_;
};

class Extract : public Transformation {
   public:
    Extract(Block block, Names divided)
        : Transformation("Extract", {"x"}),
          block_(std::move(block)),
          divided_(std::move(divided)) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Axes axes = without(inputs[0].axes, divided_);
        for (const Axis& axis : axes_of(block_)) axes.push_back(axis);
        return {readable(inputs, precision), {Type(precision, axes)}};
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        const auto [type, offset] = placed(signature.inputs[0], block_, divided_);
        Nest nest{.dtype = signature.outputs[0].dtype, .inputs = {type}, .input_offset = offset};
        nest.results.push_back({nest.formula.input(0).id, 0, signature.outputs[0]});
        return gna::prepare(nest, function.device);
    }

    bool passes(const std::string& axis) const override {
        return !contains(divided_, axis) && !find(axes_of(block_), axis);
    }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        return Outputs{extract(node.seeds[0], block_, divided_)};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        Axes divided;
        for (const auto& name : divided_) divided.push_back(node.inputs[0].type().axis(name));
        return Outputs{assemble(node.seeds, {block_}, divided)};
    }

   private:
    Block block_;
    Names divided_;
};

}  // namespace

Output assemble(const Outputs& pieces, const std::vector<Block>& blocks, const Axes& divided) {
    Outputs present;
    std::vector<Block> places;
    for (std::size_t k = 0; k < pieces.size(); ++k) {
        if (!pieces[k]) continue;
        present.push_back(pieces[k]);
        places.push_back(blocks[k]);
    }
    if (present.empty()) {
        present.push_back(number(0));
        places.emplace_back(divided.size(), Run{{{"#none", 0}}, 0});
    }
    return apply<Assemble>(present, places, divided);
}

bool extracts(const Transformation& transformation) {
    return dynamic_cast<const Extract*>(&transformation) != nullptr;
}

bool assembles(const Transformation& transformation) {
    return dynamic_cast<const Assemble*>(&transformation) != nullptr;
}

Output in_its_block(const Transformation& assembling, std::size_t k, const Output& x) {
    return dynamic_cast<const Assemble&>(assembling).alone(k, x);
}

const std::vector<Block>& blocks_of(const Transformation& assembling) {
    return dynamic_cast<const Assemble&>(assembling).blocks();
}

const Axes& divided_by(const Transformation& assembling) {
    return dynamic_cast<const Assemble&>(assembling).divided();
}

Output extract(const Output& whole, const Block& block, const Names& divided) {
    return apply<Extract>({whole}, block, divided);
}

}  // namespace gna
