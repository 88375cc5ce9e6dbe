// The derivatives of a recurrence are recurrences. With s' = f(s, x):
//
//   tangent:  ds' = (df/ds) ds + (df/dx) dx,       in the order of the steps
//   adjoint:  a = (df/ds)^T a',  b += (df/dx)^T a',  in the opposite order
//
// Both read s from its history, so that their slopes do not depend on their own states and can be
// computed for all steps together.

#include <algorithm>

#include "core/compiler/derivatives/chain_rule.hpp"
#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/recurrences/recurrence.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// A recurrence that is made from the body of another.
class DerivedRecurrence {
   public:
    DerivedRecurrence(const Recurrence& original, const Outputs& inputs)
        : original_(original), inputs_(inputs) {
        std::vector<Type> types;
        for (const Output& input : inputs) types.push_back(input.type());
        body_ = original.body_for(types, current_placement().precision.value());
        for (std::size_t k = body_->states(); k < inputs.size(); ++k)
            step_.outside[body_->arguments()[k]] = inputs[k];
    }

    const Body& body() const { return *body_; }

    /// Makes the original states known, from their histories.
    void read_histories() {
        std::vector<History> all;
        for (std::size_t k = 0; k < body_->states(); ++k) all.push_back({k, true});
        const Outputs stored = apply_all(
            std::make_shared<Recurrence>(original_.body(), original_.steps(), all), inputs_);
        for (std::size_t k = 0; k < all.size(); ++k)
            step_.outside[body_->arguments()[k]] = stored[all.size() + k];
    }

    /// What a step sees of an array. Null stays null.
    Output entry_of(const Output& array) {
        if (!array) return {};
        const Output entry =
            placeholder(entry_type(array.type(), original_.steps().axis.name), array.name());
        step_.outside[entry] = array;
        return entry;
    }

    /// A placeholder for a state like `like`, with further axes.
    Output new_state(const Output& like, const Axes& more = {}) const {
        Axes axes = like.axes();
        align(axes, more);
        return placeholder(Type(body_->precision(), axes), like.name());
    }

    /// The position of its last value among the outputs. Null stands for zero.
    std::size_t carry(const Output& state, const Output& initial, const Output& next) {
        step_.states.push_back(state);
        step_.next.push_back(next ? next : number(0));
        initial_.push_back(initial ? initial : number(0));
        return initial_.size() - 1;
    }

    /// The position of a history, once all states are carried.
    std::size_t record(const History& history) {
        histories_.push_back(history);
        return initial_.size() + histories_.size() - 1;
    }

    /// Counterparts of the original outputs, given those of its states among the carried ones.
    using Positions = std::vector<std::optional<std::size_t>>;
    Positions like_outputs(Positions states) {
        for (const auto [state, before] : original_.histories()) {
            const std::optional<std::size_t> own = states[state];
            states.push_back(own ? std::optional(record({*own, before})) : std::nullopt);
        }
        return states;
    }

    void wire(bool against_the_steps) {
        const Steps& steps = original_.steps();
        if (initial_.empty()) return;
        outputs_ = wire_recurrence(step_, initial_,
                                   {steps.axis, steps.reversed != against_the_steps}, histories_);
    }

    /// Once it is wired: a value of the step for all steps together, from the histories of the
    /// carried states as each step finds them.
    Output for_all_steps(const Output& x) const {
        OutputMap arrays = step_.outside;
        for (std::size_t h = 0; h < histories_.size(); ++h) {
            if (histories_[h].before)
                arrays[step_.states[histories_[h].state]] = outputs_[initial_.size() + h];
        }
        return replace({x}, arrays)[0];
    }

    Outputs outputs(const Positions& positions) const {
        Outputs chosen;
        for (const auto& position : positions)
            chosen.push_back(position ? outputs_[*position] : Output());
        return chosen;
    }

   private:
    const Recurrence& original_;
    const Outputs& inputs_;
    BodyPtr body_;
    OpenStep step_;
    Outputs initial_;
    std::vector<History> histories_;
    Outputs outputs_;
};

using Positions = DerivedRecurrence::Positions;

Output or_zero(const Output& x) { return x ? x : number(0); }

Body::Marks present_among(const Outputs& outputs) {
    Body::Marks marks;
    for (const Output& output : outputs) marks.push_back(static_cast<bool>(output));
    return marks;
}

/// The axes over which the adjoints of the inputs are summed only after the last step. A body that
/// treats their entries one by one then has an adjoint that does so too.
Axes deferred_sums(const Body& body, const Body::Marks& active) {
    Axes axes;
    Index largest = 0;
    for (std::size_t k = 0; k < body.states(); ++k) {
        if (!active[k]) continue;
        const Type& state = body.arguments()[k].type();
        if (largest == 0) axes = state.axes;
        std::erase_if(axes, [&](const Axis& axis) { return !state.has(axis.name); });
        largest = std::max(largest, state.size());
    }
    std::erase_if(axes, [&](const Axis& axis) { return !body.passes(axis.name); });
    for (std::size_t k = body.states(); k < active.size(); ++k) {
        const Index others = element_count(without(body.arguments()[k].axes(), names_of(axes)));
        if (active[k] &&
            others * element_count(axes) > machine::recurrences::deferred_ratio * largest)
            return {};
    }
    return axes;
}

/// Whether a step's share in the adjoint of an input is larger than the states, as that of a
/// matrix is. Its sum over the steps is then a matrix product, and best taken after the loop.
bool is_outer_product(const Output& share, const Output& input, const Outputs& states,
                      const Axis& steps) {
    namespace limits = machine::recurrences;
    Index largest = 0;
    for (const Output& state : states) largest = std::max(largest, state ? state.type().size() : 0);
    // A plan does not store the terms of a sum of products, but might those of anything else.
    const bool fits =
        dynamic_cast<const Contract*>(share.node().transformation().get()) ||
        static_cast<double>(share.type().size() * steps.size) <= limits::hoisted_small_elements;
    return fits && input.type().size() > std::max(limits::most_entries, largest);
}

}  // namespace

std::optional<Outputs> Recurrence::tangent(const Linearization& node) const {
    DerivedRecurrence derived(*this, node.inputs);
    const Body& body = derived.body();
    const Outputs& arguments = body.arguments();
    const Body::Marks active = body.with_followers(present_among(node.seeds));
    Axes directions;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (node.seeds[k])
            align(directions, without(node.seeds[k].axes(), names_of(node.inputs[k].axes())));
    }
    Outputs changes(arguments.size());
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (k >= body.states()) {
            changes[k] = derived.entry_of(node.seeds[k]);
        } else if (active[k]) {
            changes[k] = derived.new_state(arguments[k], directions);
        }
    }
    const Outputs next = tangents_within(body.results(), arguments, changes);

    // Where the history would be large, the states are carried again beside their tangents.
    const bool augmented = stored_elements(node.outputs) > machine::recurrences::stored_elements;
    if (!augmented) derived.read_histories();
    Positions positions(body.states());
    for (std::size_t k = 0; k < body.states(); ++k) {
        if (augmented) derived.carry(arguments[k], node.inputs[k], body.results()[k]);
        if (!active[k]) continue;
        positions[k] =
            derived.carry(changes[k], broadcast(or_zero(node.seeds[k]), node.outputs[k]), next[k]);
    }
    positions = derived.like_outputs(positions);
    derived.wire(false);
    return derived.outputs(positions);
}

std::optional<Outputs> Recurrence::adjoint(const Linearization& node) const {
    DerivedRecurrence derived(*this, node.inputs);
    derived.read_histories();
    const Body& body = derived.body();
    const Outputs& arguments = body.arguments();
    const std::size_t states = body.states();

    // What the histories' adjoints add to that of each state, before a step and after it.
    Outputs before(states);
    Outputs after(states);
    Body::Marks seeded = present_among({node.seeds.begin(), node.seeds.begin() + states});
    for (std::size_t h = 0; h < histories_.size(); ++h) {
        if (!node.seeds[states + h]) continue;
        Output& added = (histories_[h].before ? before : after)[histories_[h].state];
        added = plus(added, derived.entry_of(node.seeds[states + h]));
        seeded[histories_[h].state] = true;
    }
    Axes batch;
    for (const Output& seed : node.seeds) {
        if (seed) align(batch, seed.axes());
    }
    std::erase_if(batch, [&](const Axis& axis) {
        return !contains(node.kept, axis.name) || axis.name == steps_.axis.name;
    });

    Body::Marks active = body.with_sources(seeded);
    const Body::Marks varying = body.with_followers(node.wanted);
    Outputs variables;
    Outputs carried(states);
    Outputs seeds(states);
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        active[k] = active[k] && varying[k];
        if (!active[k]) continue;
        variables.push_back(arguments[k]);
        if (k >= states) continue;
        carried[k] = derived.new_state(arguments[k], batch);
        seeds[k] = plus(carried[k], after[k]);
    }
    Names kept = node.kept;
    std::ranges::copy(names_of(deferred_sums(body, active)), std::back_inserter(kept));
    const Outputs shares = adjoints_within(body.results(), seeds, variables, kept);

    Positions positions(arguments.size());
    Outputs afterwards(arguments.size());
    auto share = shares.begin();
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        const Output own = active[k] ? *share++ : Output();
        const bool sliced = node.inputs[k].type().has(steps_.axis.name);
        if (active[k] && k < states) {
            const Output initial = broadcast(or_zero(node.seeds[k]), node.outputs[k]);
            positions[k] = derived.carry(carried[k], initial, plus(own, before[k]));
        } else if (own && !sliced && is_outer_product(own, arguments[k], carried, steps_.axis)) {
            afterwards[k] = own;
        } else if (own) {
            const Output total = derived.new_state(own);
            positions[k] = derived.carry(total, {}, sliced ? own : total + own);
        }
    }
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (positions[k] && k < states && any_present(afterwards))
            derived.record({positions[k].value(), true});
        if (positions[k] && node.inputs[k].type().has(steps_.axis.name))
            positions[k] = derived.record({positions[k].value()});
    }
    derived.wire(true);
    Outputs adjoints = derived.outputs(positions);
    for (std::size_t k = 0; k < adjoints.size(); ++k) {
        if (afterwards[k]) adjoints[k] = derived.for_all_steps(afterwards[k]);
        adjoints[k] = adjoints[k] && node.wanted[k]
                          ? sum_to({adjoints[k]}, node.inputs[k], node.kept)
                          : Output();
    }
    return adjoints;
}

// Each state's mask is one more state.
MaskedArrays Recurrence::follow_masks(const MaskedArrays& inputs,
                                      const std::vector<bool>& chained) const {
    DerivedRecurrence derived(*this, inputs.values);
    const Body& body = derived.body();
    MaskedArrays arguments{body.arguments(), {}};
    for (std::size_t k = 0; k < arguments.values.size(); ++k) {
        arguments.masks.push_back(k < body.states() ? derived.new_state(arguments.values[k])
                                                    : derived.entry_of(inputs.masks[k]));
    }
    const MaskedArrays next =
        with_lasting_zeros_within(body.results(), arguments, body.with_followers(chained));
    Positions values;
    Positions masks;
    for (std::size_t k = 0; k < body.states(); ++k) {
        values.emplace_back(derived.carry(arguments.values[k], inputs.values[k], next.values[k]));
        const Output initial = broadcast(or_zero(inputs.masks[k]), inputs.values[k]);
        masks.emplace_back(derived.carry(arguments.masks[k], initial, next.masks[k]));
    }
    values = derived.like_outputs(values);
    masks = derived.like_outputs(masks);
    derived.wire(false);
    return {derived.outputs(values), derived.outputs(masks)};
}

}  // namespace gna
