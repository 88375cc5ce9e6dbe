#include "core/drivers/plans/arguments.hpp"

#include <cmath>

#include "core/shapes/machine.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

void check_values(const PlanArgument& argument, const Output& source) {
    const auto& [wide, output, narrow] = argument;
    const Index size = wide ? std::ssize(*wide) : std::ssize(narrow.value());
    if (size != source.type().size()) {
        throw WiringError(text(quote(source.name()), " has axes ", to_string(source.axes()),
                               ", but got ", size, " values."));
    }
    if (auto* parameter = dynamic_cast<Parameter*>(&source.node()))
        wide ? parameter->check(*wide)
             : parameter->check(std::vector<double>(narrow->begin(), narrow->end()));
}

double single_number(const PlanArgument& argument, const Output& source) {
    const auto& [wide, output, narrow] = argument;
    if (!wide && !narrow)
        return *static_cast<const double*>((output ? output : source).read(Device::cpu));
    check_values(argument, source);
    return wide ? wide->front() : narrow->front();
}

Output variable_like(const Type& type, const std::vector<double>& values, const Output& named) {
    const PlacementScope scope(Placement{});
    return std::make_shared<Source>(Source::Role::Variable, type, values, named.name())->output();
}

}  // namespace

PlanArgument PlanArguments::operator[](std::size_t k) const {
    if (k < numbers.size() && !std::isnan(numbers[k])) return {numbers.subspan(k, 1)};
    return k < general.size() ? general[k] : PlanArgument();
}

PlanInput::PlanInput(const Outputs& sources, std::size_t k) : members_{{k, sources[k]}} {}

PlanInput::PlanInput(const Outputs& sources, const std::vector<std::size_t>& members,
                     const Type& type) {
    constexpr double most = std::numeric_limits<double>::max();
    for (const std::size_t k : members) {
        Member& member = members_.emplace_back(Member{k, sources[k], -most, most});
        Node& node = member.source.node();
        if (const auto* parameter = dynamic_cast<const Parameter*>(&node)) {
            const Parameter::Prior& prior = parameter->prior();
            member.lower = std::max(prior.lower[0], -most);
            member.upper = prior.choices.empty() ? std::min(prior.upper[0], most) : std::nan("");
        }
        const bool has_value = node.is_source() && node.declared().kind() != "Placeholder";
        numbers_.push_back(has_value ? member.source.values()[0] : 1);
    }
    values_ = variable_like(type, numbers_, members_[0].source);
}

const void* PlanInput::load_numbers(const PlanArguments& arguments, Device device) {
    const GraphLock lock(values_.node());
    for (std::size_t m = 0; m < members_.size(); ++m) {
        const auto& [k, source, lower, upper] = members_[m];
        const double given = k < arguments.numbers.size() ? arguments.numbers[k] : std::nan("");
        numbers_[m] =
            lower <= given && given <= upper ? given : single_number(arguments[k], source);
    }
    static_cast<Source&>(values_.node()).set(numbers_.data(), values_.type());
    return values_.read(device);
}

const void* PlanInput::load(const PlanArguments& arguments, Device device) {
    if (members_.size() > 1) return load_numbers(arguments, device);
    const Output& source = members_[0].source;
    const PlanArgument argument = arguments[members_[0].position];
    const auto& [wide, output, narrow] = argument;
    if (!wide && !narrow) return (output ? output : source).read(device);
    check_values(argument, source);

    const Type& type = source.type();
    const void* values = wide ? static_cast<const void*>(wide->data()) : narrow->data();
    const Type layout = type.row_major().as(wide ? DType::float64 : DType::float32);
    if (type.size() >= machine::plans::large_argument && layout.same_layout(type)) {
        if (device == Device::cpu) return values;
        if (upload_.size() != type.size()) upload_ = GpuArray(type.size(), type.dtype);
        void* memory = upload_.write(device);
        upload(memory, values, type.bytes());
        return memory;
    }
    // A variable converts them, and spares the upload of values that it has already.
    if (!values_) values_ = variable_like(type, std::vector<double>(type.size()), source);
    static_cast<Source&>(values_.node()).set(values, layout);
    return values_.read(device);
}

double PlanInput::magnitude(const PlanArguments& arguments) {
    if (members_.size() > 1)
        return sampled_magnitude(numbers_.data(), DType::float64, std::ssize(numbers_));
    const auto [wide, output, narrow] = arguments[members_[0].position];
    if (wide) return sampled_magnitude(wide->data(), DType::float64, std::ssize(*wide));
    if (narrow) return sampled_magnitude(narrow->data(), DType::float32, std::ssize(*narrow));
    return magnitude_.of(output ? output : members_[0].source, true);
}

}  // namespace gna
