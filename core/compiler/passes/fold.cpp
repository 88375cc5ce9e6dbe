#include "core/compiler/passes/fold.hpp"

#include <algorithm>

#include "core/compiler/passes/constant_budget.hpp"
#include "core/compiler/passes/detached_checks.hpp"
#include "core/compiler/passes/expansion.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/layout.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sorted_scatter.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

using namespace algebra;

/// Far enough inside float32's range to be multiplied by another such.
bool moderate(double magnitude) {
    return magnitude == 0 || (magnitude > 1e-12 && magnitude < 1e12);
}

/// Turns values back into nodes.
class Emitter {
   public:
    Emitter(const Outputs& outputs, const Outputs& vary, const FoldOptions& options)
        : model_{options.device, 1 / options.runs, options.careful},
          expressions_(outputs, vary, options.careful, options.guard),
          expander_(expressions_, model_, partials_),
          arrays_(expressions_.values().size()),
          varying_(vary.begin(), vary.end()) {
        for (const Value& value : expressions_.values()) {
            if (value.kind == Value::Kind::leaf && !value.varies)
                model_.room = std::max(model_.room, room_for_constants(value.size));
        }
    }

    Output result(std::size_t k, const Output& original) {
        const Value* root = expressions_.results()[k];
        compute(root);
        name_ = original.name();
        const Output x = as_given(arrays_[root->id], original.axes());
        return make({x}, original.type().dtype,
                    [&] { return arrange(x, x.type().as(original.type().dtype)); });
    }

   private:
    /// Without recursion: a value waits on the stack, with its terms chosen, for those it needs.
    void compute(const Value* root) {
        struct Pending {
            const Value* value;
            std::optional<std::vector<Term>> terms = {};
        };
        for (std::vector<Pending> stack = {{root}}; !stack.empty();) {
            const Value& value = *stack.back().value;
            if (arrays_[value.id]) {
                stack.pop_back();
            } else if (stack.back().terms) {
                name_ = value.origin->name();
                arrays_[value.id] = emit(value, *stack.back().terms);
                expander_.mark_computed(value);
            } else {
                poll_interrupt();
                std::vector<const Value*> needs = value.operands;
                for (const Term& term : stack.back().terms.emplace(expander_.expand(value))) {
                    for (const Factor& factor : term.factors) needs.push_back(factor.value);
                }
                for (auto need = needs.rbegin(); need != needs.rend(); ++need)
                    stack.push_back({*need});
            }
        }
    }

    bool varies(const Output& x) const { return varying_.contains(x); }

    /// Wires nodes from `inputs` where they belong. Fixed work stays on the host unless it is
    /// large or its inputs are on the GPU anyway, because a kernel would be compiled for one use.
    template <class Wire>
    Outputs make_all(const Outputs& inputs, DType dtype, Wire wire) {
        const bool varying =
            std::ranges::any_of(inputs, [&](const Output& x) { return varies(x); });
        const bool on_gpu = varying || std::ranges::any_of(inputs, [](const Output& x) {
                                return x.node().device() == Device::cuda ||
                                       x.type().size() > machine::gpu::fixed_work_elements;
                            });
        const PlacementScope scope(
            Placement{on_gpu ? model_.device : Device::cpu, varying ? dtype : DType::float64});
        const Index first_id = Node::next_id();
        Outputs results = wire();
        for (const Output& x : results) {
            if (varying) varying_.insert(x);
            if (x.node().id() < first_id) continue;
            x.named(name_);
            if (!varying && stores_ && !x.node().transformation()->is_view())
                model_.room -= static_cast<double>(x.type().size());
        }
        return results;
    }

    template <class Wire>
    Output make(const Outputs& inputs, DType dtype, Wire wire) {
        return make_all(inputs, dtype, [&] { return Outputs{wire()}; })[0];
    }

    /// Float32 where it is asked for and safe: no varying float64 input, and no extreme magnitude.
    DType precision(DType asked, const Outputs& inputs, double scale = 1) {
        const auto narrow = [&](const Output& x) {
            if (varies(x)) return x.type().dtype == DType::float32;
            const auto [entry, added] = moderate_.try_emplace(x);
            if (added) {
                const void* memory = x.read(Device::cpu);
                double largest = 0;
                for (Index i = 0, n = x.type().size(); i < n; ++i)
                    largest = std::max(largest, std::abs(element(memory, x.type().dtype, i)));
                entry->second = moderate(largest);
            }
            return entry->second;
        };
        const bool any_varies =
            std::ranges::any_of(inputs, [&](const Output& x) { return varies(x); });
        return asked == DType::float32 && !model_.careful && any_varies &&
                       moderate(std::abs(scale)) && std::ranges::all_of(inputs, narrow)
                   ? DType::float32
                   : DType::float64;
    }

    Output viewed(const Output& x, const std::vector<Rename::Change>& changes,
                  const Names& order = {}) {
        return changes.empty()
                   ? x
                   : make({x}, x.type().dtype, [&] { return apply<Rename>({x}, changes, order); });
    }

    Output redimensioned(const Output& x, const std::vector<Dim>& from,
                         const std::vector<Dim>& to) {
        std::vector<Rename::Change> changes;
        for (std::size_t k = 0; k < from.size(); ++k) {
            if (from[k] != to[k])
                changes.push_back({expressions_.axis(from[k]).name, expressions_.axis(to[k])});
        }
        return viewed(x, changes);
    }

    Output positions_along(Dim dim) {
        Output& known = positions_[dim];
        return known ? known : known = positions(expressions_.axis(dim));
    }

    Output repeated(Output x, const std::vector<Dim>& dims) {
        Outputs inputs = {x};
        for (const Dim dim : dims) {
            if (!x.type().has(expressions_.axis(dim).name)) inputs.push_back(positions_along(dim));
        }
        if (inputs.size() == 1) return x;
        return make(inputs, x.type().dtype, [&] { return repeat_first(inputs); });
    }

    /// From the axes of the original graph to dims, and back.
    Output as_dims(const Output& x) {
        std::vector<Rename::Change> changes;
        for (const Axis& axis : x.axes()) {
            const Axis bare = expressions_.axis(expressions_.dim(axis));
            if (axis.labels || axis.edges || bare.name != axis.name)
                changes.push_back({axis.name, bare});
        }
        return viewed(x, changes);
    }

    Output as_given(const Output& x, const Axes& axes) {
        std::vector<Dim> dims;
        std::vector<Rename::Change> changes;
        for (const Axis& axis : axes) {
            dims.push_back(expressions_.dim(axis));
            changes.push_back({expressions_.axis(dims.back()).name, axis});
        }
        return viewed(repeated(x, dims), changes, names_of(axes));
    }

    Output emit(const Value& value, const std::vector<Term>& terms) {
        Outputs inputs;
        for (const Value* operand : value.operands) inputs.push_back(arrays_[operand->id]);
        stores_ = value.kind != Value::Kind::indicator && value.kind != Value::Kind::identity;
        switch (value.kind) {
            case Value::Kind::leaf:
                return as_dims(value.output);
            case Value::Kind::number:
                return number(value.number);
            case Value::Kind::operation:
                return operate(value.op, inputs, value.dtype);
            case Value::Kind::indicator:
                return operate(Op::equal, {inputs[0], positions_along(value.target)},
                               DType::float64);
            case Value::Kind::identity:
                return operate(Op::equal,
                               {positions_along(value.dims[0]), positions_along(value.dims[1])},
                               DType::float64);
            case Value::Kind::opaque:
                return emit_opaque(value, inputs);
            default:
                return repeated(emit_sum(terms, value.dtype), value.dims);
        }
    }

    Output operate(Op op, const Outputs& inputs, DType dtype) {
        return make(inputs, dtype, [&] {
            return map(op == Op::input ? "cast" : info(op).name, inputs, [&](Exprs x) {
                x.resize(3);
                return Exprs{op == Op::input ? x[0] : x[0].formula->apply(op, x[0], x[1], x[2])};
            });
        });
    }

    Output emit_opaque(const Value& value, Outputs inputs) {
        // The values of a node's outputs are neighbours, and the first stands for them all.
        Outputs& results = opaque_[value.id - value.port];
        if (results.empty()) {
            const Outputs given = operands(*value.origin);
            // An assertion needs no labels, and a view would keep it out of its input's loop.
            const bool asserts =
                dynamic_cast<const Assertion*>(value.origin->transformation().get()) != nullptr;
            for (std::size_t k = 0; k < inputs.size() && !asserts; ++k)
                inputs[k] = as_given(inputs[k], given[k].axes());
            results = make_all(inputs, value.origin->precision(),
                               [&] { return reapply(*value.origin, inputs); });
        }
        return as_dims(results[value.port]);
    }

    Output emit_sum(const std::vector<Term>& terms, DType dtype) {
        std::vector<std::pair<double, Output>> pieces;
        for (const Term& term : terms) pieces.push_back(emit_term(term, terms.size() == 1));
        std::ranges::stable_sort(pieces, {}, [&](const auto& piece) {
            return std::pair(varies(piece.second), piece.second.type().size());
        });
        const auto times = [](double scale, Expr x) { return scale * x; };
        double scale = pieces[0].first;
        Output total = pieces[0].second;
        for (std::size_t k = 1; k < pieces.size(); ++k) {
            const double next = pieces[k].first;
            const Outputs inputs = {total, pieces[k].second};
            const DType narrowest =
                std::max(precision(dtype, inputs, scale), precision(dtype, inputs, next));
            total = make(inputs, narrowest, [&] {
                return map("add", inputs, [&](const Exprs& x) {
                    return Exprs{next == -1 ? times(scale, x[0]) - x[1]
                                            : times(scale, x[0]) + times(next, x[1])};
                });
            });
            scale = 1;
        }
        return scaled(scale, total, dtype);
    }

    Output scaled(double scale, const Output& x, DType dtype) {
        return scale == 1 ? x
                          : operate(Op::multiply, {number(scale), x}, precision(dtype, {x}, scale));
    }

    struct Product {
        const Term& term;
        Order order;
        int scaled_factor = -1;  ///< takes the term's scale, where that is cheaper than the result
    };

    std::pair<double, Output> emit_term(const Term& term, bool alone) {
        if (term.factors.empty()) return {1, number(term.scale)};
        Product product{term, choose_order(term, expressions_, model_, partials_)};
        if (alone && term.scale != 1 && !term.summed) {
            const auto smallest = std::ranges::min_element(
                term.factors, {}, [](const Factor& factor) { return factor.value->size; });
            if (smallest->value->kind != Value::Kind::indicator &&
                std::ranges::count(product.order.contractions, Order::Contraction::Kind::known,
                                   &Order::Contraction::kind) == 0) {
                product.scaled_factor = static_cast<int>(smallest - term.factors.begin());
            }
        }
        const Output x =
            emit_contraction(product, static_cast<int>(product.order.contractions.size()) - 1);
        std::vector<Dim> from;
        std::vector<Dim> to;
        for_each_index(product.order.contractions.back().mask, [&](int index) {
            from.push_back(product.order.dims[index]);
            to.push_back(term.indices[index]);
        });
        return {product.scaled_factor < 0 ? term.scale : 1, redimensioned(x, from, to)};
    }

    /// `value` is the factor, or the index of one that is an indicator.
    Output in_term(const Product& product, const Factor& factor, const Value& value) {
        std::vector<Dim> to;
        for (const Dim dim : value.dims) {
            to.push_back(
                product.order.dims[factor.indices[std::ranges::find(factor.value->dims, dim) -
                                                  factor.value->dims.begin()]]);
        }
        return redimensioned(arrays_[value.id], value.dims, to);
    }

    Output scatter(const Outputs& inputs, const Value& indicator, const Names& over, const Axis& to,
                   DType dtype) {
        const Output& x = inputs[0];
        const Output& index = inputs[1];
        if (model_.device == Device::cpu || varies(index) || !varies(x) ||
            !repays_sorting(x.type(), index.type(), over, to))
            return make(inputs, dtype, [&] { return apply<Scatter>(inputs, over, to); });
        Outputs& tables = sorted_[indicator.id];
        if (tables.empty())
            tables =
                make_all({index}, DType::float64, [&] { return sort_by_entry(index, to.size); });
        return make({x}, dtype, [&] { return sorted_scatter(x, tables, over[0], to); });
    }

    /// A sum of an indicator alone is a gather or a scatter of ones. Null for anything else.
    Output count_indicator(const Product& product, const Order::Contraction& sum) {
        const Order::Contraction& part = product.order.contractions[sum.left];
        if (sum.right >= 0 || part.kind != Order::Contraction::Kind::factor) return {};
        const Factor& indicator = product.term.factors[part.left];
        if (indicator.value->kind != Value::Kind::indicator) return {};
        const int target = target_index(indicator);
        const Axis axis = expressions_.axis(product.order.dims[target]);
        const Output index = in_term(product, indicator, *indicator.value->operands[0]);
        if (index.type().has(axis.name)) return {};
        Names over;
        for_each_index(part.mask & ~sum.mask & ~(Mask(1) << target), [&](int k) {
            over.push_back(expressions_.axis(product.order.dims[k]).name);
        });
        return make({index}, DType::float64, [&] {
            if (sum.mask >> target & 1)
                return apply<Scatter>({repeat_first({number(1), index}), index}, over, axis);
            const Output ones = constant(std::vector<double>(axis.size, 1), {axis});
            return contract({gather(ones, axis.name, index)}, over);
        });
    }

    Output emit_contraction(const Product& product, int position) {
        using Kind = Order::Contraction::Kind;
        const Term& term = product.term;
        const Order& order = product.order;
        const int scaled_factor = product.scaled_factor;
        const Order::Contraction& contraction = order.contractions[position];
        if (contraction.kind == Kind::factor) {
            const Factor& factor = term.factors[contraction.left];
            return scaled(contraction.left == scaled_factor ? term.scale : 1,
                          in_term(product, factor, *factor.value), term.dtype);
        }
        if (contraction.kind == Kind::known) return partials_.at(contraction.key);

        if (const Output counted = count_indicator(product, contraction)) {
            if (scaled_factor < 0) partials_.emplace(contraction.key, counted);
            return counted;
        }

        Outputs inputs = {emit_contraction(product, contraction.left)};
        Mask touched = order.contractions[contraction.left].mask;
        if (contraction.right >= 0) touched |= order.contractions[contraction.right].mask;
        const auto names = [&](Mask mask) {
            Names result;
            for_each_index(mask & ~contraction.mask, [&](int index) {
                result.push_back(expressions_.axis(order.dims[index]).name);
            });
            return result;
        };
        Output result;
        if (contraction.kind == Kind::loop) {
            inputs.push_back(emit_contraction(product, contraction.right));
            const Names own = names_of(without(inputs[1].axes(), names_of(inputs[0].axes())));
            result = make(inputs, precision(term.dtype, inputs, term.scale), [&] {
                return apply<Contract>(inputs, inputs.size(), names(touched), own);
            });
        } else if (contraction.kind == Kind::contract) {
            if (contraction.right >= 0)
                inputs.push_back(emit_contraction(product, contraction.right));
            result = make(inputs, precision(term.dtype, inputs, term.scale),
                          [&] { return contract(inputs, names(touched)); });
        } else {
            const Factor& indicator = term.factors[order.contractions[contraction.right].left];
            const int target = target_index(indicator);
            const Axis axis = expressions_.axis(order.dims[target]);
            const DType dtype = precision(term.dtype, inputs, term.scale);
            inputs.push_back(in_term(product, indicator, *indicator.value->operands[0]));
            const Names over = names(touched & ~(Mask(1) << target));
            if (contraction.kind == Kind::scatter) {
                result = scatter(inputs, *indicator.value, over, axis, dtype);
            } else {
                result =
                    make(inputs, dtype, [&] { return gather(inputs[0], axis.name, inputs[1]); });
                result = make({result}, dtype, [&] { return contract({result}, over); });
            }
        }
        if (scaled_factor < 0) partials_.emplace(contraction.key, result);
        return result;
    }

    CostModel model_;
    Expressions expressions_;
    Partials partials_;
    Expander expander_;
    Outputs arrays_;  ///< by value
    OutputSet varying_;
    bool stores_ = true;  ///< false for a value that stands for a selection, and is seldom read
    std::unordered_map<Output, bool> moderate_;
    std::map<Dim, Output> positions_;
    std::map<int, Outputs> opaque_;
    std::map<int, Outputs> sorted_;  ///< by indicator
    std::string name_;               ///< of the node that new ones are named after
};

}  // namespace

Outputs fold(const Outputs& outputs, const Outputs& vary, const FoldOptions& options) {
    Emitter emitter(outputs, vary, options);
    Outputs results;
    for (std::size_t k = 0; k < outputs.size(); ++k)
        results.push_back(emitter.result(k, outputs[k]));
    return results;
}

}  // namespace gna
