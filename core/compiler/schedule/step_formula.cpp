#include "core/compiler/schedule/step_formula.hpp"

#include <algorithm>
#include <numeric>

#include "core/compiler/passes/as_written.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// An entry of each of some axes.
using Point = std::map<std::string, Index>;

/// `base`, at each entry of the axes. The last runs fastest.
std::vector<Point> points_of(const Axes& axes, const Point& base = {}) {
    std::vector<Point> points(element_count(axes), base);
    for (Index k = 0; k < std::ssize(points); ++k) {
        Index rest = k;
        for (auto axis = axes.rbegin(); axis != axes.rend(); rest /= axis++->size)
            points[k][axis->name] = rest % axis->size;
    }
    return points;
}

Index position_of(const Point& point, const Axes& axes) {
    Index position = 0;
    for (const Axis& axis : axes) position = position * axis.size + point.at(axis.name);
    return position;
}

/// Runs a body on symbols: an array is one for each entry of the axes that are written out.
class StepFormula {
   public:
    StepFormula(const Recurrence& recurrence, const Signature& signature)
        : recurrence_(recurrence),
          signature_(signature),
          body_(recurrence.body_for(signature)),
          demands_(*body_),
          domain_(body_->arguments()[0].axes()) {
        const Outputs& arguments = body_->arguments();
        std::erase_if(domain_, [&](const Axis& axis) {
            const auto has = [&](const Output& x) { return x.type().has(axis.name); };
            return !std::all_of(arguments.begin(), arguments.begin() + std::ssize(body_->results()),
                                has) ||
                   !body_->passes(axis.name);
        });
        for (int k = 0; k < std::ssize(arguments); ++k) positions_[arguments[k]] = k;
        namespace limits = machine::recurrences;
        most_entries_ = element_count(domain_) < limits::vector_elements ? limits::most_scalars
                                                                         : limits::most_entries;
    }

    std::optional<CarriedLoop> run() {
        const std::size_t states = body_->states();
        const Outputs& arguments = body_->arguments();
        if (element_count(domain_) == 0) return {};
        loop_.dtype = body_->precision();
        loop_.sizes = {recurrence_.steps().axis.size};
        for (const Axis& axis : domain_) loop_.sizes.push_back(axis.size);
        if (domain_.empty()) loop_.sizes.push_back(1);

        for (std::size_t k = 0; k < states; ++k) {
            if (!is_short(arguments[k])) return {};
            for (const Point& point : points_of(written_out(arguments[k]))) at(arguments[k], point);
        }
        const std::size_t carried = loop_.loads.size();
        for (Node* node : body_->nodes()) {
            if (!write(*node) || loop_.formula.size() > machine::recurrences::most_instructions)
                return {};
        }
        for (std::size_t k = 0; k < states; ++k) store(body_->results()[k], k);
        for (std::size_t h = 0; h < recurrence_.histories().size(); ++h) {
            const auto [state, before] = recurrence_.histories()[h];
            store(before ? arguments[state] : body_->results()[state], states + h);
        }
        return CarriedLoop{std::move(loop_), carried, recurrence_.steps().reversed};
    }

   private:
    Axes written_out(const Output& x) const { return without(x.axes(), names_of(domain_)); }

    bool is_short(const Output& x) const {
        const Index count = element_count(written_out(x));
        return count > 0 && count <= most_entries_;
    }

    Loop::Access access(int array, const Type& type, const Point& point,
                        const std::string& indexed = "") const {
        Loop::Access result{array, type.dtype, 0, {type.stride(recurrence_.steps().axis.name)}};
        for (const auto& [name, entry] : point)
            result.offset += name == indexed ? 0 : entry * type.stride(name);
        for (const Axis& axis : domain_) result.strides.push_back(type.stride(axis.name));
        if (domain_.empty()) result.strides.push_back(1);
        if (!indexed.empty()) {
            result.extent = type.axis(indexed).size;
            result.index_stride = type.stride(indexed);
        }
        return result;
    }

    int load(int argument, const Point& point, const std::string& indexed = "") {
        loop_.loads.push_back(access(argument, signature_.inputs[argument], point, indexed));
        return static_cast<int>(loop_.loads.size()) - 1;
    }

    /// The points are in the order of the output's axes, as were those of its state's loads.
    void store(const Output& x, std::size_t output) {
        const Type& type = signature_.outputs[output];
        Names others = names_of(domain_);
        others.push_back(recurrence_.steps().axis.name);
        for (const Point& point : points_of(without(type.axes, others))) {
            loop_.stores.push_back(
                {access(static_cast<int>(output), type, point), at(x, point).id, -1, false});
        }
    }

    /// Arguments and constants become symbols when they are first read.
    Expr at(const Output& x, const Point& point) {
        const Axes axes = written_out(x);
        const Index position = position_of(point, axes);
        Expr& value = symbols_[x][position];
        if (value) return value;
        const auto argument = positions_.find(x);
        return value = argument == positions_.end()
                           ? loop_.formula.number(x.values()[position])
                           : loop_.formula.input(load(argument->second, point));
    }

    template <class Value>
    bool fill(const Output& x, Value value) {
        Index position = 0;
        for (const Point& point : points_of(written_out(x))) {
            const Expr own = value(point);
            symbols_[x][position++] = own;
        }
        return true;
    }

    /// False for a node that is no formula.
    bool write(Node& node) {
        const Transformation* kind = node.transformation().get();
        const Outputs& inputs = node.inputs();
        const Outputs outputs = node.outputs();
        const auto fits = [&](const Output& x) {
            return is_short(x) && (x.type().dtype == loop_.dtype || as_number(x));
        };
        if (!std::ranges::all_of(outputs, fits)) return false;
        const Output& result = outputs[0];
        if (const auto* map = dynamic_cast<const Map*>(kind)) return write_map(node, *map);
        if (const auto* renaming = dynamic_cast<const Rename*>(kind)) {
            return fill(result, [&](const Point& point) {
                Point old;
                for (const Axis& axis : written_out(inputs[0]))
                    old[axis.name] = point.at(renaming->new_name(axis.name));
                return at(inputs[0], old);
            });
        }
        if (kind->is_view()) {
            for (std::size_t k = 0; k < outputs.size(); ++k)
                fill(outputs[k], [&](const Point& point) { return at(inputs[k], point); });
            return true;
        }
        if (dynamic_cast<const Contract*>(kind)) {
            return write_sum(node, [&](const Point& point) {
                Expr product = at(inputs[0], point);
                for (std::size_t k = 1; k < inputs.size(); ++k)
                    product = product * at(inputs[k], point);
                return product;
            });
        }
        if (const auto* scatter = dynamic_cast<const Scatter*>(kind)) {
            return write_sum(node, [&](const Point& point) {
                const auto entry = static_cast<double>(point.at(scatter->indexed()));
                return where(equal(at(inputs[1], point), entry), at(inputs[0], point), 0);
            });
        }
        if (const auto* lookup = dynamic_cast<const Lookup*>(kind))
            return write_lookup(node, *lookup);
        return (assembles(*kind) || kind->kind() == "Extract") && write_blocks(node);
    }

    bool write_map(Node& node, const Map& map) {
        Formula& formula = loop_.formula;
        Index position = 0;
        for (const Point& point : points_of(written_out(node.output()))) {
            const Exprs results = formula.import(map.formula(), map.results(), [&](int id) {
                const Instruction& x = map.formula()[id];
                return x.op == Op::input ? at(node.inputs()[x.slot], point) : Expr{};
            });
            for (int k = 0; k < std::ssize(results); ++k) {
                symbols_[node.output(k)][position] =
                    rounded_on_demand(results[k], demands_.on(node.output(k)));
            }
            ++position;
        }
        return true;
    }

    /// Over the axes of the inputs that the result lacks.
    template <class Term>
    bool write_sum(Node& node, Term term) {
        const Output result = node.output();
        const Axes over = without(aligned_axes(node.signature().inputs), names_of(result.axes()));
        if (element_count(over) > most_entries_) return false;
        return fill(result, [&](const Point& point) {
            Expr total = loop_.formula.number(0);
            for (const Point& each : points_of(over, point)) total = total + term(each);
            return total;
        });
    }

    bool write_lookup(Node& node, const Lookup& lookup) {
        const Output& table = node.inputs()[0];
        const Output& key = node.inputs()[1];
        const Axis& axis = table.type().axis(lookup.indexed());
        const bool searches = dynamic_cast<const Search*>(&lookup) != nullptr;
        const auto argument = positions_.find(table);
        if (argument != positions_.end() && argument->second >= std::ssize(body_->results()) &&
            (searches || !is_short(table))) {
            return fill(node.output(), [&](const Point& point) {
                const Expr entries = loop_.formula.table(load(argument->second, point, axis.name));
                return loop_.formula.apply(searches ? Op::search : Op::gather, entries,
                                           at(key, point));
            });
        }
        return !searches && fill(node.output(), [&](const Point& point) {
            Expr chosen = loop_.formula.number(0);
            for (const Point& each : points_of({axis}, point)) {
                const Expr found = equal(at(key, point), static_cast<double>(each.at(axis.name)));
                if (loop_.formula.as_number(found.id) != 0.0)
                    chosen = where(found, at(table, each), chosen);
            }
            return chosen;
        });
    }

    /// Where the elements of each input go shows when the node is given their positions.
    bool write_blocks(Node& node) {
        const Outputs& inputs = node.inputs();
        if (!std::ranges::all_of(inputs, [&](const Output& x) { return is_short(x); }))
            return false;
        const PlacementScope scope(Placement{Device::cpu, DType::float64});
        const PartsScope on_parts;
        const Output result = node.output();
        fill(result, [&](const Point& /*point*/) { return loop_.formula.number(0); });
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            const std::vector<Point> sources = points_of(written_out(inputs[k]));
            std::vector<double> counted(sources.size());
            std::iota(counted.begin(), counted.end(), 1.0);
            const Output probe = constant(counted, written_out(inputs[k]));
            const Output moved = assembles(*node.transformation())
                                     ? in_its_block(*node.transformation(), k, probe)
                                     : apply_all(node.transformation(), {probe})[0];
            const std::vector<double> found = moved.values();
            fill(result, [&](const Point& point) {
                const auto source = static_cast<Index>(found[position_of(point, moved.axes())]);
                const Expr others = at(result, point);
                return source == 0 ? others : others + at(inputs[k], sources[source - 1]);
            });
        }
        return true;
    }

    const Recurrence& recurrence_;
    const Signature& signature_;
    BodyPtr body_;
    StepDemands demands_;
    Axes domain_;  ///< the axes that are not written out
    Index most_entries_;
    Loop loop_;
    std::unordered_map<Output, int> positions_;  ///< of the arguments
    std::unordered_map<Output, std::map<Index, Expr>> symbols_;
};

}  // namespace

std::optional<CarriedLoop> as_carried_loop(const Recurrence& recurrence,
                                           const Signature& signature) {
    return StepFormula(recurrence, signature).run();
}

}  // namespace gna
