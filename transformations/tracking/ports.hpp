#pragma once

// For graphs of many steps that hand columns on by name.

#include "core/shapes/columns/step.hpp"

namespace gna::tracking {

/// Rows of type T. If that is a struct, `fields` names its members, with spaces between.
template <class T>
struct Column {
    const char* name;
    DType dtype;
    const char* axis;
    const char* fields = "";

    Span<const T> in(Work& work) const { return work.input<T>(name); }
    Span<T> out(Work& work, Index rows) const { return work.output<T>(name, rows); }
    Span<T> zeros(Work& work, Index rows) const {
        const Span<T> column = out(work, rows);
        work.clear(column);
        return column;
    }
    Span<T> copy(Work& work, Span<const T> from) const {
        const Span<T> column = out(work, from.size);
        work.copy(from, column);
        return column;
    }
};

/// Made from columns and from other lists.
struct Ports {
    std::vector<Port> list;

    Ports(std::initializer_list<Ports> parts = {});
    template <class T>
    Ports(const Column<T>& column) : Ports(column.name, column.dtype, column.axis, column.fields) {}
    Ports(const char* name, DType dtype, const char* axis, std::string_view fields);

    Ports only_if(bool wanted) const { return wanted ? *this : Ports(); }
};

constexpr Column<int> integers(const char* name, const char* axis) {
    return {name, DType::int32, axis};
}
constexpr Column<float> numbers(const char* name, const char* axis) {
    return {name, DType::float32, axis};
}
constexpr Column<unsigned char> flags(const char* name, const char* axis) {
    return {name, DType::uint8, axis};
}

/// `fallback` if the attribute is absent.
int whole_number(const Attributes& attributes, const std::string& name, int fallback, int low,
                 int high);

float real_number(const Attributes& attributes, const std::string& name, double fallback,
                  double low, double high);

TransformationPtr stage(std::string kind, const Ports& inputs, const Ports& outputs,
                        DeviceCode code, std::function<void(Work&)> run);

}  // namespace gna::tracking
