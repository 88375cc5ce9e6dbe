#include "core/drivers/plans/plan.hpp"

#include <algorithm>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/rerolling/reroll.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/drivers/plans/chunks.hpp"
#include "core/drivers/plans/rewrites.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/device.hpp"
#include "cugna/log.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

bool same(const Type& a, const Type& b) {
    const auto equal = [](const auto& x, const auto& y) { return x == y || (x && y && *x == *y); };
    return a.dtype == b.dtype && a.strides == b.strides &&
           std::ranges::equal(a.axes, b.axes, [&](const Axis& x, const Axis& y) {
               return x.name == y.name && x.size == y.size && equal(x.labels, y.labels) &&
                      equal(x.edges, y.edges);
           });
}

/// The same memory, with the axes that `own` lacks in front, in the order in which they were given.
Type with_batch_first(const Type& batched, const Type& own, const Names& given) {
    Names order = given;
    std::erase_if(order,
                  [&](const std::string& name) { return own.has(name) || !batched.has(name); });
    Axes axes;
    for (const auto& name : order) align(axes, {batched.axis(name)});
    align(axes, own.axes);
    return Type(batched.dtype, axes).with_inner(batched.memory_order());
}

Output as_output(const Plan::Argument& argument, const Output& source) {
    const auto& [wide, output, narrow] = argument;
    if (!wide && !narrow) return output ? output : source;
    const auto values = wide ? std::vector<double>(wide->begin(), wide->end())
                             : std::vector<double>(narrow->begin(), narrow->end());
    return constant(values, source.axes(), source.name(), source.type().dtype);
}

/// Has single numbers read from the array that holds them all.
void read_members(const Rerolled& graph, const Rerolled::Variable& joined, const Output& array,
                  OutputMap& replaced) {
    const PlacementScope scope(Placement{Device::cpu, DType::float64, true});
    const Axis row{"#member", array.type().size()};
    const Output flat = assemble({array}, {{{array.axes(), 0}}}, {row});
    for (Index k = 0; k < row.size; ++k) {
        const Output& member = graph.given[joined.members[k]];
        replaced[member] = extract(flat, {{{}, k}}, {row.name}).named(member.name());
    }
}

}  // namespace

struct Plan::Variant {
    std::vector<Type> arguments;
    bool plain = true;  ///< those are the types of `vary`
    std::vector<PlanInput> inputs = {};
    std::vector<Type> types = {};
    std::vector<GpuArray> results = {};
    std::unique_ptr<ChunkedPlan> plan = {};
};

Plan::Plan(Outputs outputs, Outputs vary) : outputs_(std::move(outputs)), vary_(std::move(vary)) {
    const FlatVariables each_once(vary_);
    claimed_ = outputs_;
    claimed_.insert(claimed_.end(), vary_.begin(), vary_.end());
    claimed_.push_back(variable(std::array{0.0}, {}));
    claimed_ = one_of_each_graph(claimed_);
    const GraphLock lock(claimed_);
    latest();
}

Plan::~Plan() = default;

Plan::Variant& Plan::latest() {
    return variants_.empty() ? variant_for(PlanArguments{{}})
                             : variant_for(std::vector(variants_.front().arguments));
}

Device Plan::device() {
    const GraphLock lock(claimed_);
    return latest().plan->device();
}

std::string Plan::explain() {
    const GraphLock lock(claimed_);
    return latest().plan->explain();
}

Plan::Variant& Plan::variant_for(const PlanArguments& arguments) {
    const auto has_output = [](const Argument& x) { return static_cast<bool>(x.output); };
    if (!variants_.empty() && variants_.front().plain && revision_ && revision_->current() &&
        std::ranges::none_of(arguments.general, has_output))
        return variants_.front();
    std::vector<Type> types;
    for (std::size_t k = 0; k < vary_.size(); ++k) {
        const Output given = arguments[k].output;
        types.push_back((given ? given : vary_[k]).type());
    }
    return variant_for(types);
}

Plan::Variant& Plan::variant_for(const std::vector<Type>& types) {
    if (!revision_ || !revision_->current()) {
        variants_.clear();
        revision_.emplace(outputs_);
    }
    const auto known = std::ranges::find_if(variants_, [&](const Variant& variant) {
        return std::ranges::equal(variant.arguments, types, same);
    });
    if (known != variants_.end()) {
        variants_.splice(variants_.begin(), variants_, known);
        return variants_.front();
    }
    variants_.push_front(compiled_for(types));
    if (variants_.size() > machine::plans::variants_kept) variants_.pop_back();
    return variants_.front();
}

Plan::Variant Plan::compiled_for(const std::vector<Type>& types) const {
    const Device device = device_between(outputs_, vary_);
    const Unlocked unlocked(device == Device::cpu);
    std::vector<std::pair<Output, Axes>> shapes;
    for (std::size_t k = 0; k < types.size(); ++k) shapes.emplace_back(vary_[k], types[k].axes);
    const AxisRenaming renaming(outputs_, shapes);
    Variant variant{types};
    Outputs inputs = vary_;
    OutputMap replaced;
    for (std::size_t k = 0; k < types.size(); ++k) {
        replaced[vary_[k]] = vary_[k];  // it does not follow another that it is computed from
        if (same(types[k], vary_[k].type())) continue;
        variant.plain = false;
        Type type = types[k];
        type.axes = renaming.applied_to(type.axes);
        const PlacementScope scope(Placement{Device::cpu, type.dtype});
        inputs[k] = placeholder(type, vary_[k].name());
        replaced[vary_[k]] = standing_in(inputs[k], vary_[k]);
    }
    const Outputs whole = replace(for_planning(outputs_, vary_), replaced);
    const Rerolled graph = reroll(whole, inputs, axes_to_cut(whole, inputs));

    // Single numbers are put together on the host, and arrays by the plan.
    Outputs fed;
    OutputMap joined;
    for (const Rerolled::Variable& own : graph.variables) {
        const auto is_single = [&](std::size_t k) {
            return types[k].axes.empty() && vary_[k].type().dtype == DType::float64;
        };
        if (own.members.size() > 1 && std::ranges::all_of(own.members, is_single)) {
            const PlanInput& input =
                variant.inputs.emplace_back(vary_, own.members, own.array.type());
            fed.push_back(joined[own.array] = input.array());
            continue;
        }
        if (own.members.size() > 1) joined[own.array] = graph.from_members(own);
        for (const std::size_t k : own.members) {
            variant.inputs.emplace_back(vary_, k);
            fed.push_back(joined[inputs[k]] = inputs[k]);
        }
    }
    const Outputs outputs = graph.changed ? replace(graph.outputs, joined) : whole;
    ChunkedPlan::AsWritten written;
    if (graph.changed || has_rerolled_derivatives(outputs_)) {
        written = [this, graph, joined, replaced] {
            OutputMap members;
            for (const Output& input : graph.given) members[input] = input;
            for (const Rerolled::Variable& own : graph.variables) {
                if (own.members.size() > 1 && joined.at(own.array).node().is_source())
                    read_members(graph, own, joined.at(own.array), members);
            }
            return replace(replace(as_written(outputs_, vary_), replaced), members);
        };
    }
    variant.plan = std::make_unique<ChunkedPlan>(outputs, fed, FoldOptions{device}, written);
    Names given;
    for (const Output& input : inputs)
        std::ranges::copy(names_of(input.axes()), std::back_inserter(given));
    for (std::size_t k = 0; k < outputs.size(); ++k) {
        Type& type = variant.types.emplace_back(
            with_batch_first(outputs[k].type(), outputs_[k].type(), given));
        type.axes = renaming.undone_in(type.axes);
        variant.results.emplace_back(type.size(), type.dtype);
    }
    return variant;
}

std::vector<Plan::Result> Plan::operator()(const std::vector<Argument>& arguments) {
    return run({arguments}, true);
}

std::vector<Plan::Result> Plan::evaluate(const std::vector<Argument>& arguments) {
    return run({arguments}, false);
}

std::vector<Plan::Result> Plan::run(const PlanArguments& arguments, bool to_host) {
    Outputs claimed = claimed_;
    for (std::size_t k = 0; k < std::min(arguments.general.size(), vary_.size()); ++k) {
        const Output& given = arguments.general[k].output;
        if (given) claimed.push_back(given);
        if (!given || is_complex(given.type()) == is_complex(vary_[k].type())) continue;
        std::vector<Argument> alike = arguments.general;
        alike[k].output = alike_in_parts(given, vary_[k]);
        return run({alike, arguments.numbers}, to_host);
    }
    const GraphLock lock(claimed);
    Variant& variant = variant_for(arguments);
    const Device device = variant.plan->device();
    const LogReason why(logs(LogLevel::memory) ? "calling a plan" : "");
    std::vector<const void*> inputs;
    for (PlanInput& input : variant.inputs) inputs.push_back(input.load(arguments, device));
    std::vector<void*> memory;
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
        try {
            memory.push_back(variant.results[k].write(device));
        } catch (const OutOfMemory& error) {
            throw OutOfMemory(text("Node ", quote(outputs_[k].name()), " with axes ",
                                   to_string(variant.types[k].axes), ": ", error.what()));
        }
    }
    const auto given = [&] {
        Replacements replacements;
        for (std::size_t k = 0; k < vary_.size(); ++k)
            replacements.emplace_back(vary_[k], as_output(arguments[k], vary_[k]));
        return replacements;
    };
    const auto magnitude = [&](std::size_t k) { return variant.inputs[k].magnitude(arguments); };
    {
        const Unlocked unlocked(device == Device::cpu);
        if (variant.plan->run(inputs, memory, magnitude))
            refuse_undefined_derivatives(outputs_, given);
    }
    std::vector<Result> results;
    for (std::size_t k = 0; k < outputs_.size(); ++k)
        results.push_back(
            {variant.types[k], variant.results[k].share(to_host ? Device::cpu : device)});
    if (!to_host && device == Device::cuda) synchronize();
    return results;
}

}  // namespace gna
