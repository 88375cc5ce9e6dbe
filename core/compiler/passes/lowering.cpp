// Reads a graph into sums of products.

#include <algorithm>
#include <cmath>

#include "core/compiler/derivatives/steep_quotients.hpp"
#include "core/compiler/passes/as_written.hpp"
#include "core/compiler/passes/regrouping.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna::algebra {
namespace {

namespace folding = machine::folding;

std::vector<Dim> merged(std::vector<Dim> dims, const std::vector<Dim>& more) {
    dims.insert(dims.end(), more.begin(), more.end());
    std::ranges::sort(dims);
    dims.erase(std::unique(dims.begin(), dims.end()), dims.end());
    return dims;
}

Factor factor_in(const Value* value, const std::vector<Dim>& indices) {
    Factor factor{value, {}};
    for (std::size_t k = 0; k < value->dims.size(); ++k) {
        factor.indices[k] =
            static_cast<std::uint8_t>(std::ranges::find(indices, value->dims[k]) - indices.begin());
    }
    return factor;
}

std::vector<const Value*> parts_of(const Value& value) {
    std::vector<const Value*> parts = value.operands;
    for (const Term& term : value.terms) {
        for (const Factor& factor : term.factors) parts.push_back(factor.value);
    }
    return parts;
}

/// All that tells one value from another.
std::vector<std::uint64_t> key_of(const Value& value) {
    const bool opaque = value.kind == Value::Kind::opaque;
    const void* what = opaque ? static_cast<const void*>(value.origin->transformation().get())
                              : value.output.shared_node().get();
    std::vector<std::uint64_t> key = {reinterpret_cast<std::uintptr_t>(what),
                                      std::bit_cast<std::uint64_t>(value.number)};
    for (const int part :
         {static_cast<int>(value.kind), static_cast<int>(value.dtype), static_cast<int>(value.op),
          value.target, value.port, static_cast<int>(value.dims.size())}) {
        key.push_back(part);
    }
    key.insert(key.end(), value.dims.begin(), value.dims.end());
    for (const Value* operand : value.operands) key.push_back(operand->id);
    for (const Term& term : value.terms) {
        key.insert(key.end(), {std::bit_cast<std::uint64_t>(term.scale), term.factors.size()});
        for (const Factor& factor : term.factors) {
            key.push_back(factor.value->id);
            key.insert(key.end(), factor.indices.begin(),
                       factor.indices.begin() + std::ssize(factor.value->dims));
        }
    }
    return key;
}

}  // namespace

class Lowering {
   public:
    Lowering(Expressions& expressions, const Outputs& vary, bool careful, RangeGuard* guard)
        : out_(expressions),
          vary_(vary.begin(), vary.end()),
          careful_(careful),
          regrouping_(guard) {}

    void run(const Outputs& outputs) {
        // A fixed node that is read through a plan has its values, and got them in chunks.
        const DependentSubgraph subgraph(outputs, Outputs(vary_.begin(), vary_.end()));
        const auto is_leaf = [&](const Output& output) {
            return vary_.contains(output) ||
                   (output.node().transformation()->definition() && !subgraph.varies(output));
        };
        const std::vector<Node*> nodes = upstream(outputs, is_leaf);
        demands_.emplace(outputs, nodes);
        for (Node* node : nodes) {
            const Outputs inputs = operands(*node);
            if (inputs.empty() || (!subgraph.varies(node->output()) && serves_as_it_is(*node)) ||
                !(must_open(*node, inputs) || has_low_rank(*node, inputs)))
                continue;
            node_ = node;
            dtype_ = node->precision();
            const std::vector<Scaled> results = lower(inputs);
            for (int k = 0; k < std::ssize(results); ++k)
                opened_.emplace(node->output(k), results[k]);
        }
        for (const Output& output : outputs) {
            node_ = &output.node();
            dtype_ = output.type().dtype;
            out_.results_.push_back(whole(read(output)));
        }
        count_uses();
    }

   private:
    /// Whether a fixed node's own bits are wanted, and not those of a copy in float64.
    bool serves_as_it_is(Node& node) const {
        return !node.derived() && (careful_ || demands_->on(node.output()).bits > 0) &&
               std::ranges::none_of(operands(node),
                                    [](const Output& x) { return x.node().derived(); });
    }

    /// A fixed node can serve as it is, unless it was never meant to be evaluated or is not
    /// float64.
    bool must_open(Node& node, const Outputs& inputs) {
        const auto follows = [&](const Output& input) {
            return vary_.contains(input) || rebuilt_.contains(&input.node());
        };
        if (!node.derived() && node.signature().outputs[0].dtype == DType::float64 &&
            std::ranges::none_of(inputs, follows))
            return false;
        rebuilt_.insert(&node);
        return true;
    }

    /// Whether it is a large sum of products of much smaller arrays, which may be cheaper to use
    /// one by one than to read whole.
    bool has_low_rank(Node& node, const Outputs& inputs) const {
        const Index size = node.signature().outputs[0].size();
        const auto* map = dynamic_cast<const Map*>(node.transformation().get());
        if (size < machine::large_array ||
            !(map || dynamic_cast<const Contract*>(node.transformation().get())))
            return false;
        for (int id = 0; map && id < map->formula().size(); ++id) {
            const Op op = map->formula()[id].op;
            if (op > Op::negate && op != Op::number && op != Op::input) return false;
        }
        return std::ranges::all_of(inputs, [&](const Output& input) {
            return opened_.contains(input) ||
                   folding::outer_product_ratio * input.type().size() <= size;
        });
    }

    std::vector<Dim> dims_of(const Axes& axes) {
        std::vector<Dim> dims;
        for (const Axis& axis : axes) dims.push_back(out_.dim(axis));
        return merged(dims, {});
    }

    const Value* add(Value value) {
        const auto parts = parts_of(value);
        for (const Value* part : parts) value.varies |= part->varies;
        if (value.kind != Value::Kind::leaf) value.dtype = value.varies ? dtype_ : DType::float64;
        value.origin = node_;
        const auto [entry, added] = known_.try_emplace(key_of(value), nullptr);
        if (!added) return entry->second;

        value.id = static_cast<int>(out_.values_.size());
        for (const Dim dim : value.dims) value.size *= static_cast<double>(out_.axis(dim).size);
        for (Term& term : value.terms) {
            term.dtype = value.dtype;
            value.has_fixed_part |= term.factors.empty();
        }
        int width = 0;
        for (const Value* part : parts) {
            if (!value.composite()) break;
            // Bounds the size of a term and the depth of recursion, however long the graph.
            const bool wide =
                value.kind == Value::Kind::product &&
                width + part->width > static_cast<int>(max_factors) - folding::spare_factors;
            if (part->composite() && (wide || part->depth >= folding::deepest)) part->closed = true;
            width += part->closed ? 1 : part->width;
            value.depth = std::max(value.depth, part->closed ? 1 : part->depth + 1);
            value.seeded |= part->seeded;
            value.has_fixed_part |= !part->varies || part->has_fixed_part;
            if (part->varies && !part->closed)
                value.bulk = std::max(value.bulk, part->composite() ? part->bulk : part->size);
        }
        // Such a sum is where an unavoidable large loop ends. Written out, all that follows it
        // would be done again for each of its terms.
        value.closed = value.kind == Value::Kind::product && value.terms[0].summed &&
                       value.bulk >= folding::loop_elements &&
                       value.bulk >= folding::negligible_ratio * value.size &&
                       value.size > folding::few_results;
        if (value.kind == Value::Kind::product) value.width = width;
        regrouping_.note(value);
        return entry->second = &out_.values_.emplace_back(std::move(value));
    }

    Scaled read(const Output& output) {
        const bool varies = vary_.contains(output);
        if (const auto found = opened_.find(output); found != opened_.end() && !varies)
            return found->second;
        if (const auto value = as_number(output); value && !varies) return {*value};
        return {1, add({.dims = dims_of(output.axes()),
                        .dtype = output.type().dtype,
                        .output = output,
                        .port = output.index(),
                        .varies = varies})};
    }

    /// An input of a node that computes: a float32 one narrows what it cannot look into.
    Scaled operand(const Output& input) {
        Scaled x = read(input);
        if (x.value && x.value->varies && x.value->dtype > dtype_ && !x.value->composite()) {
            x.value = add({.kind = Value::Kind::operation,
                           .dims = x.value->dims,
                           .operands = {x.value},
                           .op = Op::input});
        }
        return x;
    }

    const Value* whole(Scaled x) {
        if (!x.value) return add({.kind = Value::Kind::number, .number = x.scale});
        if (x.scale == 1) return x.value;
        const Term term{x.scale, {factor_in(x.value, x.value->dims)}, x.value->dims};
        return add({.kind = Value::Kind::product, .dims = x.value->dims, .terms = {term}});
    }

    Scaled product(const std::vector<Scaled>& operands, const std::vector<Dim>& over = {}) {
        double scale = 1;
        std::vector<const Value*> values;
        std::vector<Dim> all;
        for (const auto [multiple, value] : operands) {
            scale *= multiple;
            if (!value) continue;
            values.push_back(value);
            all = merged(all, value->dims);
        }
        std::vector<Dim> kept;
        std::ranges::set_difference(all, over, std::back_inserter(kept));
        Term term{.indices = kept};
        for (const Dim dim : over) {
            if (out_.axis(dim).size == 0) return {0};
            if (std::ranges::binary_search(all, dim)) {
                term.summed |= Mask(1) << term.indices.size();
                term.indices.push_back(dim);
            } else {
                scale *= static_cast<double>(out_.axis(dim).size);
            }
        }
        if (values.size() <= 1 && !term.summed)
            return {scale, values.empty() ? nullptr : values[0]};
        std::ranges::sort(values, {}, &Value::id);
        for (const Value* value : values) term.factors.push_back(factor_in(value, term.indices));
        return {scale, add({.kind = Value::Kind::product, .dims = kept, .terms = {term}})};
    }

    Scaled sum(Op op, const std::vector<Scaled>& x) {
        Scaled a = x[0];
        Scaled b = {op == Op::add ? x[1].scale : -x[1].scale, x[1].value};
        if (!a.value && !b.value) return {a.scale + b.scale};
        if (!a.value) std::swap(a, b);
        if (!b.value && b.scale == 0) return a;
        // A tangent times the number 0 is a lasting zero.
        if (b.value && a.seeded() && a.scale == 0) return b;
        if (b.seeded() && b.scale == 0) return a;
        if (!regrouping_.allows_sum(a, b)) return operation_on(op, x);
        Value result{.kind = Value::Kind::sum,
                     .dims = merged(a.value->dims, b.value ? b.value->dims : a.value->dims)};
        for (const auto [scale, value] : {a, b}) {
            result.terms.push_back({scale, {}, result.dims});
            if (value) result.terms.back().factors.push_back(factor_in(value, result.dims));
        }
        return {1, add(result)};
    }

    Scaled operation_on(Op op, const std::vector<Scaled>& operands) {
        Value result{.kind = Value::Kind::operation, .op = op};
        for (const Scaled& x : operands) {
            result.operands.push_back(whole(x));
            result.dims = merged(result.dims, result.operands.back()->dims);
        }
        return {1, add(result)};
    }

    /// Whether x / y may become x * (1 / y) outside a sum, to save divisions: y is the same for
    /// many x, or may be shared by several phases. If 1 / y overflows, a careful plan takes over.
    static bool repays_a_reciprocal(const std::vector<Scaled>& x, const Demand& demand) {
        if (!x[0].value || !x[1].value || demand.returned) return false;
        return x[1].value->size < x[0].value->size || !demand.not_phase;
    }

    /// Two varying arrays with the same axes would be multiplied first in any order.
    static bool alike(Scaled a, Scaled b) {
        const auto plain = [](Scaled x) {
            return x.varies() && x.scale == 1 && !x.value->composite();
        };
        return plain(a) && plain(b) && a.value->dims == b.value->dims;
    }

    Scaled elementwise(Op op, const std::vector<Scaled>& x, const Demand& demand, bool alone) {
        if (op == Op::multiply || op == Op::divide) {
            const bool free =
                demand.summed || !alone || (op == Op::divide && repays_a_reciprocal(x, demand));
            const bool inverts = op == Op::divide && x[1].varies() && !x[0].seeded();
            if (!regrouping_.allows_product(x, dtype_, free) || (inverts && !free) ||
                (op == Op::multiply && alone && alike(x[0], x[1])))
                return operation_on(op, x);
        }
        switch (op) {
            case Op::add:
            case Op::subtract:
                return sum(op, x);
            case Op::negate:
                return {-x[0].scale, x[0].value};
            case Op::multiply:
                if (!x[0].value || x[0].value != x[1].value) return product(x);
                // A square stays whole: its base may be a small difference, or scaled into range.
                return operation_on(op, x);
            case Op::divide:
                return product(
                    {x[0],
                     {1 / x[1].scale,
                      x[1].value ? operation_on(op, {{}, {1, x[1].value}}).value : nullptr}});
            default:
                return operation_on(op, x);
        }
    }

    std::vector<Scaled> lower_map(const Map& map, const Outputs& inputs) {
        const Formula& formula = map.formula();
        const auto needed = formula.needed(map.results());
        const std::vector<Demand>& demands = demands_->within(*node_);
        const bool alone = is_one_operation(map);
        const bool ordered = careful_ || dynamic_cast<const Ordered*>(&map);
        std::vector<Scaled> values(formula.size());
        for (int id = 0; id < formula.size(); ++id) {
            if (!needed[id]) continue;
            const auto& [op, ids, slot, number] = formula[id];
            std::vector<Scaled> x;
            for (int k = 0; k < info(op).operands; ++k) x.push_back(values[ids[k]]);
            const bool exact = careful_ || demands[id].bits > 0;
            if (x.empty()) {
                values[id] = op == Op::input ? operand(inputs[slot]) : Scaled{number};
            } else if (exact && op == Op::multiply && std::ranges::count(map.results(), id)) {
                // A node rounds its product. Adding -0 changes none, but keeps the loop from fusing
                // it into a sum that follows.
                values[id] = operation_on(Op::multiply_add, {x[0], x[1], {-0.0}});
            } else {
                values[id] =
                    exact || ordered ? operation_on(op, x) : elementwise(op, x, demands[id], alone);
            }
        }
        std::vector<Scaled> results;
        for (const int id : map.results()) results.push_back(values[id]);
        return results;
    }

    Scaled renamed(const Rename& rename, const Output& input) {
        const Scaled x = read(input);
        if (!x.value) return x;
        std::vector<Dim> dims = x.value->dims;
        for (const Axis& axis : input.axes()) {
            const auto old = std::ranges::find(x.value->dims, out_.dim(axis));
            if (old != x.value->dims.end())
                dims[old - x.value->dims.begin()] =
                    out_.dim(axis.renamed(rename.new_name(axis.name)));
        }
        if (dims == x.value->dims) return x;
        Term term{.factors = {{x.value, {}}}, .indices = merged(dims, {})};
        for (std::size_t k = 0; k < dims.size(); ++k) {
            term.factors[0].indices[k] = static_cast<std::uint8_t>(
                std::ranges::find(term.indices, dims[k]) - term.indices.begin());
        }
        dtype_ = x.value->dtype;
        return {x.scale,
                add({.kind = Value::Kind::product, .dims = term.indices, .terms = {term}})};
    }

    /// x times the indicator of the index along `target`, summed over `over`.
    Scaled selected(const Outputs& inputs, const Axis& target, const Axes& over) {
        const Scaled x = operand(inputs[0]);
        const Value* index = whole(read(inputs[1]));
        const Dim dim = out_.dim(target);
        const Value* indicator = add({.kind = Value::Kind::indicator,
                                      .dims = merged(index->dims, {dim}),
                                      .operands = {index},
                                      .target = dim});
        return summed({x, {1, indicator}}, over);
    }

    /// The product of the factors, summed over some axes.
    Scaled summed(std::vector<Scaled> factors, const Axes& over) {
        const bool selects =
            factors.back().value && factors.back().value->kind == Value::Kind::indicator;
        if (!selects && !regrouping_.allows_product(factors, dtype_, true)) {
            for (std::size_t k = 1; k < factors.size(); ++k)
                factors[0] = operation_on(Op::multiply, {factors[0], factors[k]});
            factors.resize(1);
        }
        const Scaled result = product(factors, dims_of(over));
        if (careful_ && result.value && !result.value->seeded) {
            result.value->closed = true;
            for (const Scaled& x : factors) {
                if (x.value && x.value->composite()) x.value->closed = true;
            }
        }
        return result;
    }

    std::vector<Scaled> lower(const Outputs& inputs) {
        const TransformationPtr held = operation(*node_);
        const Transformation* transformation = held.get();
        const auto& results = node_->signature().outputs;
        if (dynamic_cast<const Identity*>(transformation)) {
            return {{1, add({.kind = Value::Kind::identity,
                             .dims = dims_of(results[0].axes),
                             .seeded = true})}};
        }
        if (const auto* map = dynamic_cast<const Map*>(transformation))
            return lower_map(*map, inputs);
        if (const auto* rename = dynamic_cast<const Rename*>(transformation))
            return {renamed(*rename, inputs[0])};
        if (dynamic_cast<const Contract*>(transformation)) {
            std::vector<Scaled> factors;
            Axes all;
            for (const Output& input : inputs) {
                factors.push_back(operand(input));
                align(all, input.axes());
            }
            return {summed(factors, without(all, names_of(results[0].axes)))};
        }
        // As a factor, a selection may let a NaN in. A comparison would hide that from the result.
        const bool folds = careful_ || !demands_->on(node_->output()).compared;
        if (const auto* gather = dynamic_cast<const Gather*>(transformation); gather && folds) {
            const Axis& target = inputs[0].type().axis(gather->indexed());
            return {selected(inputs, target, {target})};
        }
        if (const auto* scatter = dynamic_cast<const Scatter*>(transformation); scatter && folds) {
            const Axes over =
                without(aligned_axes(node_->signature().inputs), names_of(results[0].axes));
            return {selected(inputs, results[0].axis(scatter->indexed()), over)};
        }
        std::vector<Scaled> values;
        if (transformation->is_view()) {
            for (std::size_t k = 0; k < results.size(); ++k) {
                values.push_back(transformation->precision() ? operand(inputs[k])
                                                             : read(inputs[k]));
            }
            return values;
        }
        Value opaque{.kind = Value::Kind::opaque};
        for (const Output& input : inputs) opaque.operands.push_back(whole(read(input)));
        for (const Type& type : results) {
            opaque.dims = dims_of(type.axes);
            dtype_ = type.dtype;  // a check passes float64 on, in any precision
            values.push_back({1, add(opaque)});
            opaque.port++;
        }
        return values;
    }

    void count_uses() {
        for (const Value* result : out_.results_) {
            result->uses++;
            result->required = true;
        }
        for (auto value = out_.values_.rbegin(); value != out_.values_.rend(); ++value) {
            if (value->uses == 0) continue;
            value->required |= value->closed;
            for (const Value* part : parts_of(*value)) {
                part->uses++;
                part->required |= !value->composite();
            }
        }
    }

    Expressions& out_;
    OutputSet vary_;
    bool careful_;
    std::optional<Demands> demands_;
    Regrouping regrouping_;
    std::unordered_map<Output, Scaled> opened_;
    std::unordered_set<const Node*> rebuilt_;
    std::map<std::vector<std::uint64_t>, const Value*> known_;
    Node* node_ = nullptr;
    DType dtype_ = DType::float64;
};

Mask Factor::mask() const {
    Mask result = 0;
    for (std::size_t k = 0; k < value->dims.size(); ++k) result |= Mask(1) << indices[k];
    return result;
}

Expressions::Expressions(const Outputs& outputs, const Outputs& vary, bool careful,
                         RangeGuard* guard) {
    Lowering(*this, vary, careful, guard).run(outputs);
}

Dim Expressions::dim(const Axis& axis) {
    const auto [entry, added] =
        dims_.try_emplace({axis.name, axis.size}, static_cast<Dim>(axes_.size()));
    if (added) {
        std::string name = axis.name;
        while (find(axes_, name)) name += "~";
        axes_.push_back({name, axis.size});
    }
    return entry->second;
}

Dim Expressions::twin(Dim of, int count) {
    return dim({text(axes_[of].name, "~", count), axes_[of].size});
}

}  // namespace gna::algebra
