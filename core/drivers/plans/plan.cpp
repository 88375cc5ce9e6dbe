#include "core/drivers/plans/plan.hpp"

#include <algorithm>

#include "core/compiler/derivatives/derivatives.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/drivers/plans/chunks.hpp"
#include "core/drivers/plans/rewrites.hpp"
#include "core/graph/source.hpp"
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

}  // namespace

struct Plan::Variant {
    std::vector<Type> arguments;
    std::vector<Type> types;
    std::vector<GpuArray> results;
    std::unique_ptr<ChunkedPlan> plan;
    std::vector<WatchedMagnitude> magnitudes = std::vector<WatchedMagnitude>(arguments.size());
};

Plan::Plan(Outputs outputs, Outputs vary)
    : outputs_(std::move(outputs)),
      vary_(std::move(vary)),
      values_(vary_.size()),
      uploads_(vary_.size()) {
    const FlatVariables each_once(vary_);
    latest();
}

Plan::~Plan() = default;

Plan::Variant& Plan::latest() {
    const GraphLock lock;
    std::vector<Type> types;
    for (const Output& source : vary_) types.push_back(source.type());
    return variant_for(variants_.empty() ? types : std::vector(variants_.front().arguments));
}

Device Plan::device() { return latest().plan->device(); }

std::string Plan::explain() { return latest().plan->explain(); }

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

    std::vector<std::pair<Output, Axes>> shapes;
    for (std::size_t k = 0; k < types.size(); ++k) shapes.emplace_back(vary_[k], types[k].axes);
    const AxisRenaming renaming(outputs_, shapes);
    Outputs inputs = vary_;
    OutputMap replaced;
    for (std::size_t k = 0; k < types.size(); ++k) {
        replaced[vary_[k]] = vary_[k];  // it does not follow another that it is computed from
        if (same(types[k], vary_[k].type())) continue;
        Type type = types[k];
        type.axes = renaming.applied_to(type.axes);
        const PlacementScope scope(Placement{Device::cpu, type.dtype});
        inputs[k] = placeholder(type, vary_[k].name());
        replaced[vary_[k]] = standing_in(inputs[k], vary_[k]);
    }
    const Outputs outputs = replace(outputs_, replaced);
    Variant variant{types,
                    {},
                    {},
                    std::make_unique<ChunkedPlan>(outputs, inputs,
                                                  FoldOptions{device_between(outputs_, vary_)})};
    Names given;
    for (const Output& input : inputs)
        std::ranges::copy(names_of(input.axes()), std::back_inserter(given));
    for (std::size_t k = 0; k < outputs.size(); ++k) {
        Type& type = variant.types.emplace_back(
            with_batch_first(outputs[k].type(), outputs_[k].type(), given));
        type.axes = renaming.undone_in(type.axes);
        variant.results.emplace_back(type.size(), type.dtype);
    }
    variants_.push_front(std::move(variant));
    if (variants_.size() > machine::plans::variants_kept) variants_.pop_back();
    return variants_.front();
}

const void* Plan::memory_of(std::size_t k, const Argument& argument, Device device) {
    const auto& [wide, output, narrow] = argument;
    if (!wide && !narrow) return (output ? output : vary_[k]).read(device);
    const Type& type = vary_[k].type();
    const Index size = wide ? std::ssize(*wide) : std::ssize(*narrow);
    if (size != type.size()) {
        throw WiringError(text(quote(vary_[k].name()), " has axes ", to_string(type.axes),
                               ", but got ", size, " values."));
    }
    if (auto* parameter = dynamic_cast<Parameter*>(&vary_[k].node()))
        wide ? parameter->check(*wide)
             : parameter->check(std::vector<double>(narrow->begin(), narrow->end()));

    const void* values = wide ? static_cast<const void*>(wide->data()) : narrow->data();
    const Type layout = type.row_major().as(wide ? DType::float64 : DType::float32);
    if (size >= machine::plans::large_argument && layout.same_layout(type)) {
        if (device == Device::cpu) return values;
        if (uploads_[k].size() != size) uploads_[k] = GpuArray(size, type.dtype);
        void* memory = uploads_[k].write(device);
        upload(memory, values, type.bytes());
        return memory;
    }
    // A variable converts them, and spares the upload of values that it has already.
    if (!values_[k]) {
        values_[k] = std::make_shared<Source>(Source::Role::Variable, type,
                                              std::vector<double>(size), vary_[k].name())
                         ->output();
    }
    static_cast<Source&>(values_[k].node()).set(values, layout);
    return values_[k].read(device);
}

std::vector<Plan::Result> Plan::operator()(const std::vector<Argument>& arguments) {
    return run(arguments, true);
}

std::vector<Plan::Result> Plan::evaluate(const std::vector<Argument>& arguments) {
    return run(arguments, false);
}

std::vector<Plan::Result> Plan::run(const std::vector<Argument>& arguments, bool to_host) {
    const GraphLock lock;
    for (std::size_t k = 0; k < std::min(arguments.size(), vary_.size()); ++k) {
        const Output& given = arguments[k].output;
        if (!given || is_complex(given.type()) == is_complex(vary_[k].type())) continue;
        std::vector<Argument> alike = arguments;
        alike[k].output = alike_in_parts(given, vary_[k]);
        return run(alike, to_host);
    }
    const Argument none;
    const auto argument = [&](std::size_t k) -> const Argument& {
        return k < arguments.size() ? arguments[k] : none;
    };
    std::vector<Type> types;
    for (std::size_t k = 0; k < vary_.size(); ++k)
        types.push_back((argument(k).output ? argument(k).output : vary_[k]).type());
    Variant& variant = variant_for(types);
    const Device device = variant.plan->device();
    const LogReason why(logs(LogLevel::memory) ? "calling a plan" : "");
    std::vector<const void*> inputs;
    for (std::size_t k = 0; k < vary_.size(); ++k)
        inputs.push_back(memory_of(k, argument(k), device));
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
            replacements.emplace_back(vary_[k], as_output(argument(k), vary_[k]));
        return replacements;
    };
    const auto magnitude = [&](std::size_t k) {
        const auto& [wide, output, narrow] = argument(k);
        if (wide) return sampled_magnitude(wide->data(), DType::float64, std::ssize(*wide));
        if (narrow) return sampled_magnitude(narrow->data(), DType::float32, std::ssize(*narrow));
        return variant.magnitudes[k].of(output ? output : vary_[k], true);
    };
    if (variant.plan->run(inputs, memory, magnitude)) refuse_undefined_derivatives(outputs_, given);
    std::vector<Result> results;
    for (std::size_t k = 0; k < outputs_.size(); ++k)
        results.push_back(
            {variant.types[k], variant.results[k].share(to_host ? Device::cpu : device)});
    if (!to_host && device == Device::cuda) synchronize();
    return results;
}

}  // namespace gna
