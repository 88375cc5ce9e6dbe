#include "core/graph/source.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/graph/layout.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

class Given : public Transformation {
   public:
    Given(std::string kind, Type type)
        : Transformation(std::move(kind), {}), type_(std::move(type)) {}

    Signature infer(const std::vector<Type>& /*inputs*/, DType /*precision*/) const override {
        return {{}, {type_}};
    }
    std::vector<Function> functions() const override { return {{"main", Device::cpu}}; }
    std::optional<DType> precision() const override { return type_.dtype; }

   private:
    Type type_;
};

const char* to_string(Source::Role role) {
    constexpr const char* kinds[] = {"Number", "Constant", "Variable", "Parameter", "Column"};
    return kinds[static_cast<int>(role)];
}

Output make_source(Source::Role role, Type type, std::span<const double> values, std::string name) {
    return std::make_shared<Source>(role, std::move(type), values, std::move(name))->output();
}

}  // namespace

Source::Source(Role role, Type type, std::span<const double> values, std::string name)
    : Node(std::make_shared<Given>(to_string(role), std::move(type)), std::move(name)),
      role_(role) {
    store(values, false);
}

Source::Source(Role role, Type type, Device side, const std::shared_ptr<const void>& memory,
               std::string name)
    : Node(std::make_shared<Given>(to_string(role), std::move(type)), std::move(name)),
      role_(role) {
    signature();
    array(0).borrow(side, memory);
}

void Source::set(std::span<const double> values) {
    if (!settable()) require_variable();
    store(values, true);
}

void Source::set(const void* values, const Type& layout) {
    require_variable();
    store(values, layout, true);
}

void Source::borrow(Device side, const std::shared_ptr<const void>& memory) {
    const GraphLock lock(*this);
    require_variable();
    array(0).borrow(side, memory);
    taint_consumers();
}

void Source::set_rows(const void* values, Index rows) {
    const GraphLock lock(*this);
    const Type& type = signature().outputs[0];
    if (role_ != Role::Column) throw WiringError(text(quote(name()), " is no column of a table."));
    if (rows < 0 || rows > max_rows / type.row_size()) {
        throw WiringError(text(quote(name()), " cannot hold ", rows, " rows: the most at once is ",
                               max_rows / type.row_size(), ". Stream them."));
    }
    GpuArray& held = array(0);
    const Index size = rows * type.row_size();
    if (size == held.size() && held.is_valid_on(Device::cpu) &&
        (!size || std::memcmp(values, held.read(Device::cpu), held.bytes()) == 0))
        return;
    taint_consumers();
    try {
        held.resize(size);
        copy_bytes(Device::cpu, held.write(Device::cpu), values, held.bytes());
    } catch (const Error&) {
        held.resize(0);
        rethrow_with_context();
    }
}

void Source::require_variable() const {
    if (role_ == Role::Variable) return;
    if (role_ == Role::Column)
        throw WiringError(text(quote(name()), " is a column. Set the value of its table."));
    throw WiringError(text(quote(name()), role_ == Role::Parameter
                                              ? " is a parameter, which takes plain numbers."
                                              : " is a constant. Make it a variable to set it."));
}

void Source::store(std::span<const double> values, bool compare) {
    const Type& type = signature().outputs[0];
    if (std::ssize(values) != type.size()) {
        throw WiringError(text(quote(name()), " has axes ", gna::to_string(type.axes), ", but got ",
                               values.size(), " values."));
    }
    if (type.axes.size() <= 1 && type.dtype == DType::float64)
        return store(values.data(), type, compare);
    store(values.data(), type.row_major().as(DType::float64), compare);
}

void Source::store(const void* values, const Type& layout, bool compare) {
    const GraphLock lock(*this);
    const Type& type = signature().outputs[0];
    GpuArray staged(type.size(), type.dtype);
    try {
        if (!layout.same_layout(type)) {
            rearrange(values, layout, staged.write(Device::cpu), type);
            values = staged.read(Device::cpu);
        }
        const Index bytes = type.bytes();
        if (compare && array(0).is_valid_on(Device::cpu) &&
            (!bytes || std::memcmp(values, array(0).read(Device::cpu), bytes) == 0))
            return;
        copy_bytes(Device::cpu, array(0).write(Device::cpu), values, bytes);
    } catch (const Error&) {
        rethrow_with_context();
    }
    taint_consumers();
}

Output number(double value) {
    return make_source(Source::Role::Number, Type(), {&value, 1}, text(value));
}

std::optional<double> as_number(const Output& output) {
    const auto* source = dynamic_cast<const Source*>(&output.node());
    if (!source || source->role() != Source::Role::Number) return {};
    return *static_cast<const double*>(output.read(Device::cpu));
}

Output constant(std::span<const double> values, Axes axes, std::string name, DType dtype) {
    return make_source(Source::Role::Constant, Type(dtype, std::move(axes)), values,
                       std::move(name));
}

Output variable(std::span<const double> values, Axes axes, std::string name, DType dtype) {
    return make_source(Source::Role::Variable, Type(dtype, std::move(axes)), values,
                       std::move(name));
}

std::shared_ptr<Source> column(DType dtype, Axes axes, std::string name) {
    Type type(dtype, std::move(axes));
    if (!type.is_open()) throw WiringError("The first axis of a column must be open.");
    return std::make_shared<Source>(Source::Role::Column, std::move(type), Device::cpu,
                                    allocate(Device::cpu, 0), std::move(name));
}

Output constant_of(const void* elements, DType dtype, Axes axes, std::string name) {
    const Type type = Type(dtype, std::move(axes)).row_major();
    if (type.is_open()) throw WiringError("A constant cannot have an open axis.");
    const auto memory = allocate(Device::cpu, type.bytes());
    copy_bytes(Device::cpu, memory.get(), elements, type.bytes());
    return std::make_shared<Source>(Source::Role::Constant, type, Device::cpu, memory,
                                    std::move(name))
        ->output();
}

Output positions(const Axis& axis) {
    std::vector<double> values(axis.size);
    std::iota(values.begin(), values.end(), 0.0);
    return constant(values, {axis});
}

Output placeholder(Type type, std::string name) {
    return apply_all(std::make_shared<Given>("Placeholder", std::move(type)), {},
                     std::move(name))[0];
}

Parameter::Parameter(std::string name, std::span<const double> values, Axes axes, Prior prior)
    : Source(Role::Parameter, Type(DType::float64, axes), values, name), prior_(std::move(prior)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    auto& [sigma, correlation, lower, upper, fixed, central, periodic, choices] = prior_;
    if (!central) central = variable(values, std::move(axes), name + ".central");
    if (lower.empty()) lower.assign(values.size(), -infinity);
    if (upper.empty()) upper.assign(values.size(), infinity);
    if (lower.size() != values.size() || upper.size() != values.size() ||
        (!sigma.empty() && sigma.size() != values.size())) {
        throw WiringError(text("Parameter ", quote(name), ": sigma and bounds need ", values.size(),
                               " values each."));
    }
    for (std::size_t i = 0; i < sigma.size(); ++i) {
        if (!(sigma[i] > 0 && sigma[i] < infinity)) {
            throw WiringError(text("Parameter ", quote(element_names()[i]),
                                   ": sigma must be positive and finite, but is ", sigma[i], "."));
        }
    }
    check_kind();
    check(values);
    if (!correlation.empty()) factorise_correlation();
}

void Parameter::check_kind() {
    const auto refuse = [&](const char* cause) {
        return WiringError(text("Parameter ", quote(name()), ": ", cause));
    };
    const Prior& known = prior_;
    const bool discrete = !known.choices.empty();
    if (!discrete && !known.periodic) return;
    if (discrete && known.periodic) throw refuse("it cannot both have choices and be periodic.");
    if (!known.sigma.empty())
        throw refuse("one that is periodic or has choices takes no sigma. Write its penalty out.");
    if (discrete && !signature().outputs[0].axes.empty())
        throw refuse("only a single number can have choices.");
    for (const double& choice : known.choices) {
        check({&choice, 1});
        if (std::ranges::count(known.choices, choice) > 1) throw refuse("it repeats a choice.");
    }
    for (std::size_t i = 0; known.periodic && i < known.lower.size(); ++i) {
        const double period = known.upper[i] - known.lower[i];
        if (!(std::isfinite(period) && period > 0))
            throw refuse("a periodic one needs bounds that span one period, like (-pi, pi).");
    }
}

void Parameter::factorise_correlation() {
    const auto refuse = [&](const std::string& cause) {
        return WiringError(text("Parameter ", quote(name()), ": its correlation matrix ", cause));
    };
    const Axes& axes = signature().outputs[0].axes;
    const std::vector<double>& matrix = prior_.correlation;
    if (!constrained()) throw refuse("needs a sigma.");
    if (axes.empty() || std::ssize(matrix) != axes.back().size * axes.back().size) {
        throw refuse("must be square, with a row for each entry of the last axis.");
    }
    const Index n = axes.back().size;
    factor_.assign(matrix.size(), 0);
    for (Index i = 0; i < n; ++i) {
        const std::string row = quote(axes.back().entry(i));
        if (!(std::abs(matrix[i * n + i] - 1) < 1e-9))
            throw refuse("lacks a 1 on the diagonal at " + row + ".");
        for (Index j = 0; j <= i; ++j) {
            if (!(std::abs(matrix[i * n + j] - matrix[j * n + i]) < 1e-9)) {
                throw refuse("is not symmetric at " + row + ".");
            }
            const double rest =
                matrix[i * n + j] -
                std::inner_product(&factor_[i * n], &factor_[i * n] + j, &factor_[j * n], 0.0);
            if (i == j && !(rest > 1e-14)) throw refuse("is not positive definite at " + row + ".");
            factor_[i * n + j] = i == j ? std::sqrt(rest) : rest / factor_[j * n + j];
        }
    }
}

void Parameter::check(std::span<const double> values) {
    for (std::size_t i = 0; i < std::min(values.size(), prior_.lower.size()); ++i) {
        const double lower = prior_.lower[i];
        const double upper = prior_.upper[i];
        const std::vector<double>& choices = prior_.choices;
        if (!choices.empty() && std::isfinite(values[i]) &&
            !std::ranges::count(choices, values[i])) {
            std::string listed;
            for (const double choice : choices) listed += text(listed.empty() ? "" : ", ", choice);
            throw WiringError(text("Parameter ", quote(name()), " cannot be ", values[i],
                                   ": its choices are ", listed, "."));
        }
        if (std::isfinite(values[i]) && values[i] >= lower && values[i] <= upper) continue;
        throw WiringError(text("Parameter ", quote(element_names()[i]), " cannot be ", values[i],
                               ": it must be finite and within [", lower, ", ", upper, "]."));
    }
}

void Parameter::wrap(std::span<double> values) const {
    if (!prior_.periodic) return;
    for (std::size_t i = 0; i < std::min(values.size(), prior_.lower.size()); ++i) {
        const double lower = prior_.lower[i];
        const double upper = prior_.upper[i];
        if (!std::isfinite(values[i]) || (values[i] >= lower && values[i] <= upper)) continue;
        const double turns = std::floor((values[i] - lower) / (upper - lower));
        values[i] = std::clamp(values[i] - turns * (upper - lower), lower, upper);
    }
}

void Parameter::set(std::span<const double> values) {
    std::vector<double> wrapped;
    if (prior_.periodic) {
        wrapped.assign(values.begin(), values.end());
        wrap(wrapped);
        values = wrapped;
    }
    check(values);
    Source::set(values);
}

ParameterPtr parameter(std::string name, double value, Parameter::Prior prior) {
    return std::make_shared<Parameter>(std::move(name), std::span(&value, 1), Axes(),
                                       std::move(prior));
}

Names Parameter::element_names() { return gna::element_names(name(), signature().outputs[0].axes); }

}  // namespace gna
