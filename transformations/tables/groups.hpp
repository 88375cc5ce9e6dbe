#pragma once

#include "core/shapes/columns/step.hpp"
#include "transformations/tables/groups.device.hpp"

/// What the steps on tables share. Their own axes start with "#", and so are none of the user's.
namespace gna::tables {

/// A step that is made for the types of its inputs.
using StepMaker = std::function<StepDefinition(const Outputs& inputs)>;

/// `make` gets the inputs after `convert`, if that is given. With the attribute "grouped", the last
/// input is "offsets", and `make` need not list it.
TransformationPtr typed_step(const std::string& kind, Names inputs, Names outputs,
                             const Attributes& attributes, StepMaker make,
                             std::function<Outputs(Outputs)> convert = {});

/// The port of a column along "#row". `flat`: with one number in each row.
Port column_port(const std::string& name, const Output& column, bool flat = false);

/// The functors behind the functions below.
DeviceCode group_code();

/// The input "offsets", checked against the rows that it groups; without it, a single group.
Span<const int> groups_of(Work& work, bool grouped, int rows);

/// `result` gets a row for each group, and `running`, unless it is empty, one for each of `values`.
/// T is double or long long.
template <class T>
void reduce_groups(Work& work, Reduction reduction, Span<const T> values, int width,
                   Span<const int> offsets, Span<T> result, Span<T> running = {});

}  // namespace gna::tables
